"""A page as it was read, and the ways in which reading one fails."""

from dataclasses import dataclass, field
from enum import StrEnum

NO_PARENT = -1


class PageUnreadable(Exception):
    """Its message is a few plain words, fit for a briefing: "HTTP 503", "consent wall", "timed out"."""


class Wall(StrEnum):
    """What a site answered with in place of the page."""

    CONSENT = "consent wall"
    BOT_CHECK = "bot check"
    SIGN_IN = "sign-in wall"
    SHELL = "JavaScript shell"
    NOT_FOUND = "“not found” page"
    MAINTENANCE = "maintenance page"
    COLLAPSED = "most of its text is gone"


class Format(StrEnum):
    HTML = "html"
    FEED = "feed"
    JSON = "json"
    PDF = "pdf"
    TEXT = "text"


@dataclass(frozen=True)
class Selection:
    """Which part of a page is read, by CSS selectors, and whether its scripts must run first."""

    select: str = ""
    ignore: tuple[str, ...] = ()
    render: bool = False


@dataclass(frozen=True)
class Part:
    """A part of a page that could be selected."""

    selector: str
    start: str  # its first words
    words: int
    has_prices: bool


@dataclass(frozen=True)
class Page:
    url: str  # where the redirects ended
    title: str
    text: str
    format: Format = Format.HTML
    parents: list[int] = field(default_factory=list)  # for each line, the line of the heading that it stands under
    selection: Selection = Selection()
    wall: Wall | None = None
    has_password_field: bool = False
    rendered: bool = False
    is_legacy: bool = False  # a baseline from before format 2, of which only the text is known
    legacy_text: str = ""  # the page as such a baseline was read, if it is to be compared with one
    parts: list[Part] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")


@dataclass(frozen=True)
class Download:
    asked_url: str
    url: str
    content_type: str
    body: bytes
    rendered: bool = False
