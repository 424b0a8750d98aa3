"""Form fields for the values that a definition holds. Each cleans to what a fleet file would say."""

import calendar
import re
from datetime import time
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms

from apps.backoffice.editors import pasted
from apps.fleets.checks import slack_channels
from apps.fleets.fields import channel_id
from apps.validation.schemas import is_web_address, show
from apps.web.addresses import identity

WEEKDAYS = {name[:3].upper(): f"Every {name}" for name in calendar.day_name}
DAYS = WEEKDAYS | {"MON-FRI": "Every weekday", "*": "Every day"}
CRON = "cron"

_DAY_NUMBERS = {str(number): list(WEEKDAYS)[number - 1] for number in range(8)} | {"1-5": "MON-FRI"}


class Text(forms.CharField):
    """Several lines. Browsers send CRLF and files end in a newline; neither is an edit."""

    def __init__(self, *, rows: int = 2, code: bool = False, required: bool = False, **kwargs: Any) -> None:
        attrs = {"rows": rows} | ({"class": "code", "spellcheck": "false"} if code else {})
        super().__init__(required=required, widget=forms.Textarea(attrs), **kwargs)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class Line(forms.CharField):
    def __init__(self, *, example: str = "", required: bool = False, **kwargs: Any) -> None:
        kwargs.setdefault("widget", forms.TextInput({"placeholder": example} if example else {}))
        super().__init__(required=required, **kwargs)

    def has_changed(self, initial: Any, data: Any) -> bool:
        shown = re.sub("[\r\n]", "", str(initial or ""))  # what a browser makes of it
        return self.to_python(shown) != self.to_python(re.sub("[\r\n]", "", data or ""))


class Name(Line):
    """The page turns spaces into dashes as they are typed."""

    def __init__(self, *, example: str, required: bool = True, **kwargs: Any) -> None:
        attrs = {"placeholder": example, "data-name": True, "autocapitalize": "none"}
        super().__init__(required=required, widget=forms.TextInput(attrs), **kwargs)


class Suggesting(forms.TextInput):
    """Any text, with a list of likely ones."""

    template_name = "backoffice/widgets/suggesting.html"

    def __init__(self, suggestions: list[str]) -> None:
        super().__init__({"autocomplete": "off"})
        self.suggestions = suggestions

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        context = super().get_context(name, value, {**(attrs or {}), "list": f"{name}-suggestions"})
        return context | {"suggestions": self.suggestions}


class Names(Line):
    """A list, typed with commas."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return list(dict.fromkeys(re.findall(r"[^\s,]+", value or "")))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (initial or []) != self.to_python(data)


class Approvers(Names):
    def __init__(self) -> None:
        super().__init__(label="Who may approve, besides the owners", example="Mail addresses")


class Addresses(Text):
    """Web addresses as people paste them: with names, bullets, punctuation and repeats, and without a scheme."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(pasted.written, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        addresses: dict[str, str] = {}
        for address in pasted.addresses(self.prepare_value(value) or ""):
            addresses.setdefault(identity(address), address)
        return list(addresses.values())

    def validate(self, value: Any) -> None:
        super().validate(value)
        if wrong := [address.removeprefix("https://") for address in value if not _is_site(address)]:
            raise forms.ValidationError([f"{show(text)} is not a web address." for text in wrong[:10]])


def _is_site(address: str) -> bool:
    """A lone word from the pasted text is no site, though it would pass for a host's name."""
    host = address.partition("://")[2].partition("/")[0]
    is_word = address.startswith("https://") and not re.search(r"[.:]\w", host)
    return is_web_address(address) and "@" not in host and not is_word


class Channel(Line):
    """A Slack channel's ID, or its link."""

    def to_python(self, value: Any) -> str:
        return channel_id(super().to_python(value) or "")

    def validate(self, value: Any) -> None:
        super().validate(value)
        if value and (complaint := slack_channels.complaint(value)):
            raise forms.ValidationError(f"{show(value)} {complaint}")


class Ticks(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, *, required: bool = False, **kwargs: Any) -> None:
        super().__init__(required=required, **kwargs)


class AnyTicks(Ticks):
    """For choices that another service lists."""

    def valid_value(self, value: str) -> bool:
        return True


class Zone(forms.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(label="Time zone", choices=_zones, **kwargs)


@cache
def _zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(available_timezones() - {"localtime"} | {"UTC"})]


def cron_line(day: str, at: time) -> str:
    return f"{at.minute} {at.hour} * * {day}"


def day_and_time(line: str) -> tuple[str, time] | None:
    """The cron line in plain terms, if it has any."""
    if plain := re.fullmatch(r"([0-5]?\d) ([01]?\d|2[0-3]) \* \* (\S+)", line):
        day = _DAY_NUMBERS.get(plain[3], plain[3].upper())
        return (day, time(int(plain[2]), int(plain[1]))) if day in DAYS else None
    return None


class WhenWidget(forms.MultiWidget):
    template_name = "backoffice/widgets/when.html"

    def __init__(self, never: str) -> None:
        days = {"": never} | DAYS | {CRON: "Something else (cron)"}
        super().__init__(
            {
                "day": forms.Select({"aria-label": "Day"}, choices=list(days.items())),
                "time": forms.TimeInput({"type": "time", "aria-label": "Time"}, format="%H:%M"),
                "cron": forms.TextInput({"aria-label": "Cron line", "placeholder": "0 9 1 * *"}),
            }
        )

    def decompress(self, value: Any) -> list[Any]:
        if not value:
            return ["", time(9), ""]
        return [*(day_and_time(value) or (CRON, time(9))), value]


class When(forms.Field):
    """A day and a time, or a cron line for everything else."""

    def __init__(self, *, never: str = "Never", required: bool = False, **kwargs: Any) -> None:
        super().__init__(required=required, widget=WhenWidget(never), **kwargs)

    def to_python(self, value: Any) -> str:
        day, at, line = value
        if not day:
            return ""
        if day == CRON:
            return str(forms.CharField(error_messages={"required": "Enter a cron line."}).clean(line))
        if day not in DAYS:
            raise forms.ValidationError("Choose a day.")
        return cron_line(day, forms.TimeField(error_messages={"required": "Enter a time."}).clean(at))

    def has_changed(self, initial: Any, data: Any) -> bool:
        try:
            line = self.to_python(data)
        except forms.ValidationError:
            return True
        return (day_and_time(line) or line) != (day_and_time(initial or "") or initial or "")
