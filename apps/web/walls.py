"""Telling a page from what a site serves in its place with status 200.

Structure and the baseline decide. Wording decides only for a short page that keeps nothing of its baseline, so that a
notice about a captcha or a sign-in stays news.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from apps.web import consent, readable
from apps.web.content import Download, Page, Wall
from apps.web.outline import Block

SHORT_PAGE_CHARACTERS = 500

_PLACEHOLDER_CHARACTERS = 200
_SENTENCE_WORDS = 6
_APP_ROOTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, app-root, [data-reactroot], [ng-app], [aria-busy=true]"
)
_CHALLENGES = (
    "#challenge-form, #challenge-running, #cf-challenge-running, #challenge-error-text, #px-captcha, #anubis_challenge,"
    " iframe[src*='captcha-delivery'], iframe[src*='_Incapsula_'], form[action*='captcha' i]"
)
_CAPTCHAS = ".g-recaptcha, .h-captcha, .cf-lock, iframe[src*='captcha']"
_FIELDS = "textarea:not([name*='captcha']), input:is([type=text], [type=email], [type=password], :not([type]))"
_SIGN_IN_PATH = re.compile(r"/(log[-_]?[io]n|sign[-_]?in|sso|auth(orize|wall)?|anmeld(en|ung))(\.\w+)?(/|$)", re.I)


def _whole_sentence(*patterns: str) -> re.Pattern[str]:
    """Matches only where a sentence, or a part of a title, says nothing else."""
    return re.compile(rf"(^|[.!?|:·–—-] )({'|'.join(patterns)})([.!?…]+( |$)|$| [|·–—-] )", re.I)


_WORDING = {
    Wall.BOT_CHECK: _whole_sentence(
        r"just a moment|attention required|access denied|pardon our interruption|(human|bot) verification",
        r"checking (your browser|if the site connection)[^.]*|(our systems have detected )?unusual traffic[^.]*",
        r"(please )?(verify(ing)?|confirm|prove)( that)? you( are|['’]re) (a )?(human|not a (ro)?bot)[^.]*",
        r"are you a (human|robot)|i['’]m not a robot|(please )?(complete|solve) the (captcha|security check)[^.]*",
        r"(bitte )?bestätigen sie, dass sie (ein mensch|kein roboter) sind|zugriff verweigert|nur einen moment",
    ),
    Wall.SHELL: _whole_sentence(
        r"(loading|lädt|wird geladen|chargement|cargando)( \w+){0,2}(?=[.…])|loading|please wait|bitte warten",
        r"(please |you need to )?enable javascript[^.]*|javascript is (required|disabled)[^.]*",
        r"this (site|page|app) (needs|requires) javascript[^.]*|bitte aktivieren sie javascript[^.]*",
    ),
    Wall.SIGN_IN: _whole_sentence(
        r"(please |you (must|need to) )?(sign|log)[ -]?in( required| to [\w ]{1,40})?|your session has expired",
        r"(bitte )?(anmelden|einloggen|melden sie sich an[^.]*)|anmeldung( erforderlich)?|se connecter|iniciar sesión",
    ),
    Wall.NOT_FOUND: _whole_sentence(
        r"(error |fehler )?404( error)?|(404 )?(page )?not found|(404 )?seite (wurde )?nicht gefunden",
        r"((sorry|oops), )?(this|that|the) page [\w ’']{0,40}((not|n['’]t) (be found|exist)|no longer exists)",
        r"((sorry|oops), )?we (could ?n[o'’]t|can['’]?t|cannot) (seem to )?find (this|that|the) page[^.]*",
        r"page (introuvable|non trouvée)|página no encontrada",
    ),
    Wall.MAINTENANCE: _whole_sentence(
        r"(we are |we['’]re |(this|the|our) site is )?(currently )?(down for|under(going)?) (\w+ )?maintenance",
        r"we['’]ll be (right )?back( soon| shortly)?|wartungsarbeiten|wir sind (gleich|bald) wieder (für sie )?da",
    ),
}


@dataclass(frozen=True)
class Markup:
    """What a page's elements say about it, apart from its text."""

    has_password_field: bool = False
    has_challenge: bool = False
    has_scripts: bool = False
    has_empty_app_root: bool = False
    has_noscript_notice: bool = False

    @classmethod
    def of(cls, tree: LexborHTMLParser) -> "Markup":
        is_only_a_captcha = bool(tree.css_first(_CAPTCHAS)) and not tree.css_first(_FIELDS)
        return cls(
            has_password_field=any(map(_is_in_the_way, tree.css("input[type=password]"))),
            has_challenge=bool(tree.css_first(_CHALLENGES)) or is_only_a_captcha,
            has_scripts=bool(tree.css_first("script")),
            has_empty_app_root=any(map(_is_placeholder, tree.css(_APP_ROOTS))),
            has_noscript_notice=any(map(_is_notice, tree.css("noscript"))),
        )


def _is_placeholder(root: LexborNode) -> bool:
    return len(root.text(separator=" ").split()) < _SENTENCE_WORDS


def _is_notice(noscript: LexborNode) -> bool:
    """Not a tracking pixel. The parser moves the text out of one that stands in the head, and leaves it empty."""
    return bool(noscript.text().strip()) or noscript.first_child is None


def _is_in_the_way(field: LexborNode) -> bool:
    """Not a box in the site's menu, nor a form that waits to be opened."""
    element: LexborNode | None = field
    while element and element.is_element_node:
        if element.tag in ("header", "footer", "nav") or readable.is_hidden(element.tag or "", element.attributes):
            return False
        element = element.parent
    return True


def by_wording(lines: list[str]) -> Wall | None:
    if sum(map(len, lines)) >= SHORT_PAGE_CHARACTERS or any(map(consent.PRICE.search, lines)):
        return None
    # Further down, a lone "Login" is an item in a list of services.
    said = lines[:1] + [line for line in lines[1:] if len(line.split()) > 2 or line.endswith(("…", ".", "!"))]
    return next((wall for wall, wording in _WORDING.items() if any(map(wording.search, said))), None)


class Visit:
    """One answer of a site, beside the baseline of that address if there is one."""

    def __init__(
        self, download: Download, title: str, blocks: list[Block], markup: Markup, baseline: Page | None
    ) -> None:
        self.download, self.title, self.markup, self.baseline = download, title, markup, baseline
        # A wall often stands between the site's own header and footer, so those say nothing either way.
        self.content = [block for block in blocks if not (block.is_chrome or block.is_menu)]
        self.text = "\n".join(block.text for block in self.content)
        self.is_short = len(self.text) < SHORT_PAGE_CHARACTERS
        self.has_price = bool(consent.PRICE.search(self.text))
        self.has_sentence = any(block.prose_words >= _SENTENCE_WORDS for block in self.content)
        self.is_empty = not blocks

    def wall(self) -> Wall | None:
        if self.markup.has_challenge and self.is_short and not self._is_the_same_page:
            return Wall.BOT_CHECK
        if self._asks_to_sign_in():
            return Wall.SIGN_IN
        said = None if self._keeps_something else self._wording
        if said != Wall.BOT_CHECK and self._is_shell():
            return Wall.SHELL
        if said:
            return said
        if self._was_sent_home():
            return Wall.NOT_FOUND
        if self._has_shrunk and self._wording:  # under its old heading; the loss decides, and the words name it
            return self._wording
        return Wall.COLLAPSED if self.has_collapsed else None

    @property
    def has_collapsed(self) -> bool:
        return self._has_shrunk and not self._is_the_same_page

    @cached_property
    def _wording(self) -> Wall | None:
        if self.has_price or not self.is_short:
            return None
        # A link that says "Sign in" is on most pages.
        said = [block for block in self.content if block.prose_words]
        headings_first = sorted(said, key=lambda block: not block.heading_level)
        return by_wording([self.title]) or by_wording([block.text for block in headings_first])

    def _asks_to_sign_in(self) -> bool:
        was_sent_to_sign_in = self._was_redirected and bool(_SIGN_IN_PATH.search(urlsplit(self.download.url).path))
        if not self.markup.has_password_field:
            return was_sent_to_sign_in and self.is_short
        if was_sent_to_sign_in:
            return True
        if self.has_price or (self.baseline and self.baseline.has_password_field):
            return False
        if self._is_the_same_page:
            return self._has_shrunk or (self._keeps_only_headings and self._wording == Wall.SIGN_IN)
        if self.baseline and not self.baseline.is_legacy:
            return True
        return self.is_short and not self.has_sentence

    def _is_shell(self) -> bool:
        markup = self.markup
        if not markup.has_scripts:
            return False
        if self.is_empty:
            return True
        if self._keeps_only_headings and self._wording == Wall.SHELL:
            return True
        if self.download.rendered:
            return False
        if self.baseline and self.baseline.rendered and self.is_short:
            return True
        if not (markup.has_empty_app_root or markup.has_noscript_notice):
            return False
        # Many whole pages have a notice too, about their comments or a video.
        is_thin = markup.has_empty_app_root or not self.has_sentence
        return self._has_shrunk or (is_thin and len(self.text) < _PLACEHOLDER_CHARACTERS and not self.has_price)

    def _was_sent_home(self) -> bool:
        """Many sites answer for a page that they have removed by redirecting to their home page."""
        is_home = self._was_redirected and not urlsplit(self.download.url).path.strip("/")
        is_new = self.baseline is not None and self.baseline.url != self.download.url
        return is_home and is_new and not self._is_the_same_page

    @cached_property
    def _was_redirected(self) -> bool:
        asked, reached = urlsplit(self.download.asked_url), urlsplit(self.download.url)
        return asked.path.strip("/") != reached.path.strip("/")

    @cached_property
    def _baseline_lines(self) -> set[str]:
        return set(self.baseline.lines) if self.baseline else set()

    @cached_property
    def _kept(self) -> list[Block]:
        return [block for block in self.content if block.text in self._baseline_lines]

    @cached_property
    def _keeps_something(self) -> bool:
        """A name or a copyright line is no sign of the page: the site's walls have those too."""
        return any(block.heading_level or block.prose_words >= _SENTENCE_WORDS for block in self._kept)

    @cached_property
    def _keeps_only_headings(self) -> bool:
        return bool(self._kept) and all(block.heading_level for block in self._kept)

    @cached_property
    def _is_the_same_page(self) -> bool:
        """It has its main heading or most of its text still. Where there is no heading, any line of it counts."""
        headings = [block for block in self.content if block.heading_level]
        if not (headings and self.baseline):
            return bool(self._kept)
        main = min(headings, key=lambda block: block.heading_level)
        return main.text in self._baseline_lines or _length(self._kept) > len(self.baseline.text) / 2

    @cached_property
    def _has_shrunk(self) -> bool:
        """Most of the baseline is gone, and next to nothing has come in its place."""
        before = len(self.baseline.text) if self.baseline else 0
        lost = before - _length(self._kept)
        new = _length(self.content) - _length(self._kept)
        is_small = new < SHORT_PAGE_CHARACTERS and new < lost / 5
        return before >= SHORT_PAGE_CHARACTERS and lost > before * 0.7 and is_small


def _length(blocks: list[Block]) -> int:
    return sum(len(block.text) + 1 for block in blocks)
