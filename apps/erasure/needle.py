"""The text to erase, in every spelling that storing it can give: any case, escaped as JSON, in a URL or in HTML."""

import hmac
import re
import string
import unicodedata
from collections.abc import Iterator
from html.entities import codepoint2name
from typing import Any

from django.utils.translation import gettext as _

from apps.core.errors import Invalid
from apps.core.text import one_line

MIN_TEXT_CHARACTERS = 5
MAX_TEXT_CHARACTERS = 300

# Square brackets would make a link in Markdown, and an address that cannot be parsed.
_MARK = "‹erased-{tag}›"
_TAG_LETTERS = 6
_SHORTEST_CUT = 8  # of a copy that ends in "…"; it must also have half the text
_SPACE = r"(?:\s|\pZ|\\+[nrt]|\\+u00(?:20|a0|0[9ad])|\+|%(?:25)*(?:20|0a|0d|c2%a0)|&nbsp;)+"
_FOLDED = {"i\u0307": "i", "ı": "i", "’": "'"}  # beyond what `casefold` does
_UNFOLDED = {"ss": "ßẞ", "σ": "ς", "i": "İı", "'": "’"}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UUID_LENGTH = 36


class Needle:
    """`salt` decides the tags of its marks. Once it is gone, a tag says nothing about the text."""

    def __init__(self, text: str, salt: bytes = b"") -> None:
        self.text, self.salt = one_line(text), salt
        if len(self.text) < MIN_TEXT_CHARACTERS:
            problem = _("Give at least {count} characters. A shorter text would match too much.")
            raise Invalid(problem.format(count=MIN_TEXT_CHARACTERS))
        if len(self.text) > MAX_TEXT_CHARACTERS:
            raise Invalid(_("Give at most {count} characters.").format(count=MAX_TEXT_CHARACTERS))
        import re2

        options = re2.Options()
        options.case_sensitive = options.log_errors = False  # its log would quote the text
        self._pattern = re2.compile(_pattern(self.text), options)
        if self.is_in(self.mark("")) or "‹erased" in self.text:
            raise Invalid(_("That is part of the mark that stands for erased text."))

    def is_in(self, text: str) -> bool:
        return self._pattern.search(text.encode(errors="replace")) is not None

    def replace(self, text: str) -> str:
        def replacement(match: Any) -> str:
            if _is_inside_an_id(text, *match.span()):
                return match[0]
            return self.mark(match[0]) + "\n" * match[0].count("\n")  # a baseline refers to its lines by number

        return self._pattern.sub(replacement, text)

    def mark(self, spelling: str) -> str:
        """Each spelling has its own, so that keys which differed still do."""
        tag = hmac.digest(self.salt, spelling.encode(), "sha256")[:_TAG_LETTERS]
        return _MARK.format(tag="".join(string.ascii_lowercase[byte % 26] for byte in tag))

    def excerpt(self, text: str, *, around: int = 60) -> tuple[str, str, str] | None:
        """What stands before its first match, that match, and what follows."""
        if (match := self._pattern.search(text)) is None:
            return None
        start, end = match.span()
        before = ("…" if start > around else "") + text[max(start - around, 0) : start]
        return before, match[0], text[end : end + around] + ("…" if len(text) > end + around else "")


def _is_inside_an_id(text: str, start: int, end: int) -> bool:
    """A customer's number may be part of any UUID, by chance."""
    nearby = _UUID.finditer(text, max(end - _UUID_LENGTH, 0), start + _UUID_LENGTH)
    return end - start < _UUID_LENGTH and any(found.start() <= start and end <= found.end() for found in nearby)


def _pattern(text: str) -> str:
    folded = unicodedata.normalize("NFC", text.casefold())
    for letter, plain in _FOLDED.items():
        folded = folded.replace(letter, plain)
    units = [_unit(letters) for letters in re.findall("ss|.", folded)]
    always = max(_SHORTEST_CUT, (len(units) + 1) // 2)
    rest = ""
    for unit in reversed(units[always:]):
        rest = f"(?:{unit}{rest}|{_spellings('…')})"
    return "".join(units[:always]) + rest


def _unit(letters: str) -> str:
    if letters == " ":
        return _SPACE
    cased = {letters, letters.upper(), letters.title(), *_UNFOLDED.get(letters, "")}
    forms = {unicodedata.normalize(form, each) for each in cased for form in ("NFC", "NFD")}
    return _any_of(*("".join(map(_spellings, form)) for form in sorted(forms, key=lambda it: (-len(it), it))))


def _spellings(character: str) -> str:
    import re2

    return _any_of(*_escapes(character), re2.escape(character))


def _escapes(character: str) -> Iterator[str]:
    """JSON inside a JSON string doubles its backslashes, and a URL inside a URL its percent signs."""
    halves, point = character.encode("utf-16-be").hex(" ", 2).split(), ord(character)
    yield "".join(rf"\\+u{half}" for half in halves)
    yield "".join(f"%(?:25)*{byte:02x}" for byte in character.encode())
    if character in '"/\\':
        yield rf"\\+\{character}"
    if not (character.isascii() and character.isalnum()):
        yield f"&#0*{point};|&#x0*{point:x};"
    if name := codepoint2name.get(point):
        yield f"&{name};"


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"
