"""The web addresses in text that was copied from a list, a spreadsheet, a chat or a sentence."""

import re
from collections.abc import Iterator

_INVISIBLE = re.compile("[\ufeff\u200b]")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s")
_NO_ENTRY = re.compile(r"[\W_]*|#+ .*|.*:")  # a rule or a heading
_LINK = re.compile(
    r"\[[^\[\]]*\]\(((?:[^\s()]|\([^\s()]*\))+)(?: \"[^\"]*\")?\)"  # Markdown
    r"|<([^\s<>|]+)(?:\|[^<>]*)?>"  # mail, and Slack
)
_NAME_BEFORE_SCHEME = re.compile(r"[^/]*?[:|=(\[](?=https?://)", re.IGNORECASE)
_BEFORE_NEXT_ADDRESS = re.compile(r"[,;](?=https?://|(?:[\w-]+\.)+[^\W\d_]{2,}(?:[/:,;]|$))", re.IGNORECASE)
_ADDRESS = re.compile(r".*://|.+@|(?://)?(?:[\w-]+\.)+[^\W\d_]{2,}|\d+(?:\.\d+){3}|[\w-]+:\d{2,5}(?:/|$)")
_OPENING = "([{<\"'“„‘«*`|"
_CLOSING = ".,;:!?>\"'“”’»*`|"
_BRACKETS = {")": "(", "]": "[", "}": "{"}


def addresses(text: str) -> Iterator[str]:
    """Words beside an address are its name. A line without any comes back whole, so that it can be refused."""
    for number, line in enumerate(_INVISIBLE.sub("", text).strip().splitlines()):
        line = _BULLET.sub("", line).strip()
        is_column_names = number == 0 and ("\t" in line or "|" in line)
        if found := _in_line(line):
            yield from (_with_scheme(address) for address in found)
        elif not is_column_names and not _NO_ENTRY.fullmatch(line):
            yield _with_scheme(line)


def written(address: str) -> str:
    """So that it reads back as itself, even if it ends in a full stop."""
    return address if list(addresses(address)) == [address] else f"<{address}>"


def _in_line(line: str) -> list[str]:
    found, position = [], 0
    for link in _LINK.finditer(line):
        found += [*_loose(line[position : link.start()]), link[1] or link[2]]
        position = link.end()
    found += _loose(line[position:])
    names = {name for address in found if "://" in address for name in _names_of_site(address)}
    return [address for address in found if address.lower().replace(".", "") not in names]


def _names_of_site(address: str) -> tuple[str, str]:
    """Without dots. A firm's name may pass for an address: "Monday.com" of monday.com, "Node.js" of nodejs.org."""
    labels = address.partition("://")[2].partition("/")[0].lower().removeprefix("www.").split(".")
    return "".join(labels), "".join(labels[:-1])


def _loose(text: str) -> Iterator[str]:
    for word in text.split():
        for piece in _BEFORE_NEXT_ADDRESS.split(word):
            if name := _NAME_BEFORE_SCHEME.match(piece):
                piece = piece[name.end() :]
            if _ADDRESS.match(piece := _without_punctuation(piece)):
                yield piece


def _without_punctuation(word: str) -> str:
    """A closing bracket stays if the address opened it."""
    word = word.lstrip(_OPENING)
    unopened = {closing: word.count(closing) - word.count(opening) for closing, opening in _BRACKETS.items()}
    end = len(word)
    for character in reversed(word):
        if unopened.get(character, 0) > 0:
            unopened[character] -= 1
        elif character not in _CLOSING:
            break
        end -= 1
    return word[:end]


def _with_scheme(address: str) -> str:
    return address if re.match(r"[\w+]+://", address) else f"https://{address.removeprefix('//')}"
