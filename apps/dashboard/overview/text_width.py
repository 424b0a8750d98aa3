"""How much room a text needs on the map.

The server cannot know the reader's font, so it reckons with the widest usual one, DejaVu Sans.
"""

from math import ceil

# As shares of the font's size, in bold.
_GROUPS = {" ijl.,:'·I": 0.38, "ft-_r": 0.5, "csz": 0.6, "avxyek": 0.68, "mwMW%@": 1.11}
_WIDTHS = {letter: width for letters, width in _GROUPS.items() for letter in letters}
_SMALL, _CAPITAL, _OTHER = 0.72, 0.86, 1.11
_REGULAR = 0.9  # of the width in bold


def width(text: str, size: int, *, bold: bool = False) -> int:
    return ceil(sum(map(_share, text)) * size * (1 if bold else _REGULAR))


def fitted(text: str, room: int, size: int) -> str:
    """Regular text, cut with an ellipsis where it needs more room."""
    if width(text, size) <= room:
        return text
    text = text[:room]  # no letter is narrower than a pixel
    while text and width(f"{text}…", size) > room:
        text = text[:-1]
    return f"{text.rstrip()}…"


def _share(letter: str) -> float:
    if letter in _WIDTHS:
        return _WIDTHS[letter]
    if not letter.isascii():
        return _OTHER
    return _SMALL if letter.islower() or letter.isdigit() else _CAPITAL
