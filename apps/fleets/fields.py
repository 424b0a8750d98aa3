"""The kinds of value that a fleet file holds.

The reader leaves every unquoted value as text, because only the field knows whether `no` or `007` is text.
"""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from apps.core import durations

DIRECT_MESSAGES = "direct-messages"  # in a Slack trigger, in place of a channel

_CHANNEL_LINK = re.compile(
    r"(?:<#|<?(?:https?://)?(?:[\w-]+\.)*slack(?:-gov)?\.com/(?:archives|messages|client/\w+)/)"
    r"([CDG][A-Z0-9]+)(?:[/?|>].*)?"
)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_TEXT_KEYWORDS = ("title", "description", "pattern", "required")
_VALUE_KEYWORDS = ("enum", "const", "default", "examples")
_FLAG_KEYWORDS = ("additionalProperties", "uniqueItems")


class Unquoted(str):
    """A value that stood in the file without quotes."""

    def as_json(self) -> Any:
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if _NUMBER.fullmatch(self) and abs(float(self)) != float("inf"):
            return int(self) if self.lstrip("-").isdigit() else float(self)
        return str(self)


def typed_schema(value: Any, keyword: str = "", *, text: bool = False) -> Any:
    """A JSON Schema from the reader, with numbers and booleans wherever text is not meant."""
    if isinstance(value, dict):
        textual = _TEXT_KEYWORDS + (_VALUE_KEYWORDS if value.get("type") == "string" else ())
        if keyword == "properties":  # these keys are names, not keywords
            textual = ()
        return {key: typed_schema(item, key, text=key in textual) for key, item in value.items()}
    if isinstance(value, list):
        return [typed_schema(item, text=text) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if keyword in _FLAG_KEYWORDS and value in ("yes", "no"):
        return value == "yes"
    return str(value) if text else value.as_json()


def _duration(value: Any) -> timedelta:
    return value if isinstance(value, timedelta) else durations.parse(str(value))


def _long_enough_to_keep(duration: timedelta) -> timedelta:
    if duration < timedelta(hours=1):  # 6m is minutes, and whoever meant months would lose their history
        raise ValueError("must be at least 1h. For months, write days, such as 180d")
    return duration


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _inherit_or_list(value: Any, as_list: ValidatorFunctionWrapHandler) -> Any:
    """Checked by hand, as a union would report each fault once for each of its members."""
    if value == "inherit":
        return "inherit"
    names = _listed(value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("is neither a list of tool names nor the word inherit")
    return as_list(names)


Count = Annotated[int, Field(gt=0, le=10**15)]
Amount = Annotated[float, PlainSerializer(lambda number: int(number) if number % 1 == 0 else number, when_used="json")]
Duration = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(durations.spell, when_used="json")]
KeepFor = Annotated[Duration, AfterValidator(_long_enough_to_keep)]
Text = Annotated[str, AfterValidator(_not_blank)]


def channel_id(text: str) -> str:
    """The ID in a link to a Slack channel or to a message in it. Any other text stays as it is."""
    link = _CHANNEL_LINK.fullmatch(text)
    return link[1] if link else text


Word = Annotated[Text, AfterValidator(str.strip)]
Channel = Annotated[Word, AfterValidator(channel_id)]
Email = Annotated[Word, AfterValidator(str.lower)]
Cron = Annotated[str, AfterValidator(lambda line: " ".join(line.split()))]
OneOrMany = Annotated[list[Word], BeforeValidator(_listed), AfterValidator(lambda names: list(dict.fromkeys(names)))]
Emails = Annotated[list[Email], BeforeValidator(_listed), AfterValidator(lambda names: list(dict.fromkeys(names)))]
NewValue = Annotated[str, BeforeValidator(lambda source: "null" if source is None else source)]
JsonSchema = Annotated[dict[str, Any], BeforeValidator(lambda schema: typed_schema(schema))]
INHERIT_OR_LIST = WrapValidator(_inherit_or_list)
