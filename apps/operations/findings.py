from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    OK = "ok"
    OFF = "off"  # not set up, and no fleet needs it
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    subject: str
    state: State
    text: str
    remedy: str = ""
