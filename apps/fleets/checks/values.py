"""Rules for one value at a time. Each returns its complaint, or None."""

import re
import zoneinfo
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from apps.core import cron
from apps.core.text import did_you_mean
from apps.fleets.checks import slack_channels
from apps.fleets.checks.select import keys, texts
from apps.fleets.fields import channel_id
from apps.fleets.problems import Path, Problem
from apps.privacy import secrets
from apps.validation import expressions
from apps.validation.schemas import is_web_address, show
from apps.web import selectors

Rule = Callable[[str], str | None]

MAX_NAME = 64  # the Messages API's limit for a tool's name, too
MAX_HANDOFF_NAME = MAX_NAME - len("handoff_")
VARIABLES = ("input", "output", "role", "tool", "succeeded", "labels")
EXPRESSIONS = ("hooks.*.when", "hooks.*.set.*", "outcomes.*.expect")
DESTINATIONS = ("alerts.*", "roles.*.deliver.*")
SERVICES = ("tools.*.http", "tools.*.mcp", "tools.*.openapi")
URLS = (
    *(f"{place}.{key}" for place in SERVICES for key in ("url", "server", "oauth.token_url")),
    *(f"{place}.webhook" for place in DESTINATIONS),
)
HEADERS = tuple(f"{place}.headers" for place in SERVICES)
CLIENT_SECRETS = tuple(f"{place}.oauth.client_secret" for place in SERVICES)
CLIENTS = tuple(f"{place}.oauth.{key}" for place in SERVICES for key in ("client_id", "scope", "audience"))
SIGNING_SECRETS = tuple(f"{place}.secret" for place in (*DESTINATIONS, "roles.*.triggers.*"))
WITH_SECRETS = (*URLS, *SIGNING_SECRETS, *CLIENT_SECRETS, *CLIENTS, *(f"{place}.*" for place in HEADERS))


def problems(data: dict[str, Any], slug: str | None) -> Iterator[Problem]:
    rules: list[tuple[Rule, Iterator[tuple[Path, str]]]] = [
        (_name(), texts(data, "fleet", "roles.*.triggers.*.webhook")),
        (_name(), keys(data, "roles", "tools", "outcomes", "knowledge")),
        (_name(MAX_HANDOFF_NAME), texts(data, "handoffs.*.handoff")),
        (_name(), texts(data, "hooks.*.name", "roles.*.knowledge.*")),
        (_label, texts(data, "roles.*.evals.*.name")),
        (_at_most(100), texts(data, "team", "roles.*.model", "roles.*.fallback_model", "roles.*.evals.*.model")),
        (_namespace, texts(data, "roles.*.memory.read.*", "roles.*.memory.write.*")),
        (_namespace, keys(data, "memory")),
        (_zone, texts(data, "timezone")),
        (_cron, texts(data, "roles.*.triggers.*.cron", "handoffs.*.not_before", "outcomes.*.due")),
        (_expression, texts(data, *EXPRESSIONS)),
        (_fails_when, texts(data, "tools.*.fails_when")),
        (_check, texts(data, "roles.*.evals.*.check")),
        (_email, texts(data, "owner", "backup_owner", "roles.*.owner", *(f"{at}.email" for at in DESTINATIONS))),
        (_email, texts(data, "hooks.*.approvers.*", "handoffs.*.approvers.*", "roles.*.deliver.*.approvers.*")),
        (_subject, texts(data, "roles.*.deliver.*.subject")),
        (_channel, texts(data, "roles.*.triggers.*.slack")),
        (_url, texts(data, "roles.*.sources.*", "roles.*.sources.*.url")),
        (_selector, texts(data, "roles.*.sources.*.select", "roles.*.sources.*.ignore.*")),
        (_url_with_secrets, texts(data, *URLS)),
        (_secret_references, texts(data, *WITH_SECRETS)),
        (_header_name, keys(data, *HEADERS)),
        (_header_value, texts(data, *(f"{place}.*" for place in HEADERS))),
    ]
    for rule, found in rules:
        yield from (Problem(path, f"{show(text)} {complaint}") for path, text in found if (complaint := rule(text)))
    for path, name in texts(data, "fleet"):
        if slug is not None and name != slug:
            yield Problem(path, f"{show(name)} is not the fleet that is being changed, {show(slug)}.")


def _at_most(limit: int) -> Rule:
    return lambda text: f"is longer than {limit} characters." if len(text) > limit else None


def _name(limit: int = MAX_NAME) -> Rule:
    def rule(text: str) -> str | None:
        if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", text):
            return _at_most(limit)(text)
        return "is not a name. Use the letters a to z, digits, - and _, and do not start with -."

    return rule


def _label(text: str) -> str | None:
    """An eval's name is read in sentences ("mostly: too long"), and is never part of an address."""
    return _at_most(MAX_NAME)(text) if text.strip() and text.isprintable() else "is not a name. Write a few words."


def _namespace(text: str) -> str | None:
    if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", text):
        return _at_most(200)(text)
    return "is not a namespace. Write one such as watchlist or watchlist/findings; it covers every key below it."


@cache
def _zones() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}


def _zone(text: str) -> str | None:
    if text == "UTC" or text in _zones():
        return None
    city = text.lower().replace(" ", "_").rpartition("/")[2]
    same_city = [zone for zone in _zones() if zone.lower().rpartition("/")[2] == city]
    hint = f" Did you mean {min(same_city, key=len)!r}?" if same_city else did_you_mean(text, _zones())
    return f"is not a time zone.{hint or ' Write one such as Europe/Berlin.'}"


def _cron(text: str) -> str | None:
    try:
        cron.check(text)
    except ValueError as error:
        return f'is not a cron line: {error}. "0 9 * * MON" is Mondays at 09:00.'
    return _at_most(200)(text)


@lru_cache(maxsize=1024)
def _expression(text: str, variables: tuple[str, ...] = VARIABLES) -> str | None:
    try:
        expressions.check(text, variables)
    except expressions.ExpressionError as error:
        return f"is not a valid expression: {error}" + ("" if str(error).endswith("?") else ".")
    return None


def _check(text: str) -> str | None:
    return _expression(text, (*VARIABLES, "handoffs"))


def _fails_when(text: str) -> str | None:
    return _expression(text, ("input", "output"))


def _email(text: str) -> str | None:
    try:
        validate_email(text.strip())
    except ValidationError:
        return "is not an email address."
    return _at_most(254)(text)


def _subject(text: str) -> str | None:
    return _at_most(200)(text) if len(text.strip().splitlines()) < 2 else "is not a subject, which has one line."


def _channel(text: str) -> str | None:
    """Text that passes may be in a stored fleet, so `slack_channels` sees to it."""
    return None if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text) else slack_channels.complaint(channel_id(text.strip()))


def _url(text: str) -> str | None:
    return None if is_web_address(text) else "is not a URL that starts with http:// or https://."


def _selector(text: str) -> str | None:
    if complaint := _at_most(selectors.MAX_LENGTH)(text):
        return complaint
    return None if selectors.is_valid(text) else 'is not a CSS selector. Write one such as "#pricing" or "main table".'


def _url_with_secrets(text: str) -> str | None:
    return None if secrets.REFERENCE.match(text) else _url(secrets.REFERENCE.sub("1", text))


def _secret_references(text: str) -> str | None:
    if "${" in secrets.REFERENCE.sub("", text):
        return "does not name a secret properly. Write ${NAME}, with letters, digits and _."
    return None


def _header_name(text: str) -> str | None:
    return None if re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", text) else "is not the name of an HTTP header."


def _header_value(text: str) -> str | None:
    return None if re.fullmatch(r"[ -~\t]*", text) else "cannot be sent in a header, which holds one line of ASCII."
