"""An answer as HTML in which each figure is a button that opens its source."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from html import unescape
from urllib.parse import unquote

from apps.dashboard import formats
from apps.provenance.figures import Kind
from apps.provenance.tracing import Traced

# A figure's number passes the renderer and the sanitiser as text. No model can guess the key, and so forge a mark.
_OPEN, _TEXT, _CLOSE = f"\ue000{secrets.token_hex(8)}", "\ue001", "\ue002"
_PLACEHOLDER = rf"{_OPEN}(?P<number>\d+){_TEXT}(?P<text>[^{_CLOSE}]*){_CLOSE}"
_PIECE = re.compile(rf'<a\b(?: href="(?P<href>[^"]*)")?[^>]*>|</a>|{_PLACEHOLDER}')
# Markdown's own syntax, which a mark would break: where a link leads, and a character's number.
_SYNTAX = re.compile(
    r"\]\(\s{0,5}[^\s)]*|<\w{2,10}:[^\s<>]*>|<[\w.+-]*@[\w.-]*>|^ {0,3}\[[^\]\n]{1,100}\]: *\S+|\]\[\w+\]|&#\w+;",
    re.MULTILINE,
)

Button = Callable[[int, str], str]  # from a figure's number and its text as HTML; without text, an icon


def marked(text: str, figures: Sequence[Traced], button: Button) -> str:
    """A link, a quotation, and a figure within a link's text get their button after them."""
    html = formats.markdown(_with_placeholders(text, figures))
    addresses = {unquote(each.text): number for number, each in enumerate(figures) if each.kind == Kind.ADDRESS}
    after_the_link: list[int | None] = []

    def replace(piece: re.Match[str]) -> str:
        if piece[0].startswith("<a"):
            after_the_link.append(addresses.get(unquote(unescape(piece["href"] or "")).removeprefix("mailto:")))
            return piece[0]
        if piece[0] == "</a>":
            numbers = {figures[number].text: number for number in after_the_link if number is not None}
            after_the_link.clear()
            return piece[0] + "".join(button(number, "") for number in numbers.values())
        if after_the_link:
            after_the_link.append(int(piece["number"]))
            return piece["text"]
        return button(int(piece["number"]), piece["text"])

    return _PIECE.sub(replace, html)


def _with_placeholders(text: str, figures: Sequence[Traced]) -> str:
    pieces, at = [], 0
    for start, end, number in sorted(_places(text, figures)):
        if start >= at:
            pieces += [text[at:start], f"{_OPEN}{number}{_TEXT}{text[start:end]}{_CLOSE}"]
            at = end
    return "".join([*pieces, text[at:]])


def _places(text: str, figures: Sequence[Traced]) -> Iterator[tuple[int, int, int]]:
    syntax = {position for match in _SYNTAX.finditer(text) for position in range(*match.span())}
    for number, figure in enumerate(figures):
        if figure.end > len(text) or figure.start in syntax:
            continue
        if figure.kind == Kind.QUOTATION:
            yield figure.end + 1, figure.end + 1, number
        elif figure.kind == Kind.ADDRESS:
            yield figure.end, figure.end, number
        else:
            is_escaped = text[figure.start - 1 : figure.start] == "\\"
            yield figure.start - is_escaped, figure.end, number
