"""Masking of what looks like personal data: the built-in patterns that the operator chose, and their own."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.core.text import storable

Masker = Callable[[str], str]

# It starts only where a word does, so a long word is read once. JSON inside text writes a line break as \n.
_EMAIL = re.compile(
    r"(?:(?<![\w.+-])(?!(?<=\\)[nrt])|(?<=\\[nrt]))(?:\w{1,3}')?[\w.+-]++(?:@|%40)"
    r"(?:[\w.-]*+(?=…)|(?:[\w-]++\.)+[^\W\d_]{2,})"
)
# Cards begin with 2 to 6, which spares Unix times. Looking ahead tries every start, also inside a failed match.
_CARD = re.compile(
    r"(?<![0-9])(?<![0-9]\.)"
    r"(?=([2-6][0-9]{12,18}|[2-6][0-9]{3}(?:[ \u00a0-][0-9]{3,6}){2,4})(?![0-9]))"
)
# Errors quote values shortened, and a number without its last digit fails the check but is easily completed.
_CUT_CARD = re.compile(r"(?<![0-9])[2-6](?:[ \u00a0-]?[0-9]){8,17}[ \u00a0-]?(?=…)")
_DIGITS = re.compile("[0-9]+")


def redact(value: Any) -> Any:
    """Text or JSON, with a label such as `[email]` in the place of each match."""
    if not settings.FLEETDASH_MASK and not settings.FLEETDASH_OWN_MASKS:
        return value
    return _redact(value, maskers(settings.FLEETDASH_MASK, settings.FLEETDASH_OWN_MASKS))


def _redact(value: Any, chosen: list[Masker]) -> Any:
    if isinstance(value, str):
        for masker in chosen:
            value = masker(value)
        return value
    if isinstance(value, dict):
        return {_redact(key, chosen): _redact(item, chosen) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redact(item, chosen) for item in value]
    if type(value) is int and _cards in chosen and _is_card(str(value)):
        return "[card]"
    return value


def maskers(built_in: tuple[str, ...], own: Mapping[str, str]) -> list[Masker]:
    """Raises ImproperlyConfigured for a name or an expression that cannot be used."""
    known: dict[str, Masker] = {"email": _emails, "card": _cards}
    if unknown := [name for name in built_in if name not in known]:
        raise ImproperlyConfigured(f"FLEETDASH_MASK takes {' and '.join(known)}, not {unknown[0]!r}.")
    return [*(known[name] for name in built_in), *(_own(name, source) for name, source in own.items())]


def _emails(text: str) -> str:
    return _EMAIL.sub("[email]", text) if "@" in text or "%40" in text else text


def _cards(text: str) -> str:
    pieces, done = [], 0
    for match in _CARD.finditer(text):
        groups = list(_DIGITS.finditer(match[1])) if match.start() >= done else []
        while groups and not _is_card("".join(group[0] for group in groups)):
            groups.pop()  # an expiry date or a security code may follow the number
        if groups:
            pieces += [text[done : match.start()], "[card]"]
            done = match.start() + groups[-1].end()
    text = "".join([*pieces, text[done:]])
    return _CUT_CARD.sub("[card]", text) if "…" in text else text


def _is_card(digits: str) -> bool:
    if not 13 <= len(digits) <= 19 or digits[0] not in "23456":
        return False
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0


@lru_cache
def _own(name: str, source: str) -> Masker:
    import re2  # its time is linear, whatever the expression and the text

    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(source, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ImproperlyConfigured(f"FLEETDASH_MASK_{name} is not a regular expression (RE2): {cause}.") from None
    if pattern.search(""):
        raise ImproperlyConfigured(f"FLEETDASH_MASK_{name} matches empty text, so it would match everywhere.")
    replace = partial(pattern.sub, lambda _: f"[{name.lower()}]")
    return lambda text: replace(storable(text))
