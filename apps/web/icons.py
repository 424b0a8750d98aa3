"""Ticks and crosses that a page draws rather than writes. They are known by their name, or else by their shape."""

import hashlib
import re
from functools import lru_cache
from pathlib import PurePosixPath

from selectolax.lexbor import LexborNode

from apps.web import shapes

TICK, CROSS, DASH = "✓", "✗", "–"
ONLY_MARKS = re.compile(rf"([{TICK}{CROSS}{DASH} ]|\[icon \w+\])+")

Attributes = dict[str, str | None]

_STYLES = (
    "circled?|square|round(ed)?|lg|sm|small|big|bold|thick|thin|light|fill(ed)?|solid|outlined?|mark|line|alt|all|o"
    r"|icon|green|red|gr[ae]y|blue|black|white|dark|min|svg|png|gif|webp|\d+(px|x)?"
)
_ANSWERS = {
    CROSS: "cross|crossed|xmark|no|false|excluded|not-(included|available)|unavailable|unchecked",
    TICK: "check|checked|checkmark|tick|yes|true|included|available",
}
# These mean yes or no only as the name of a picture. On other elements they are layout, as in "divide-x".
_PICTURES = {
    CROSS: "x|times|close|cancel|clear|remove|ban",
    TICK: "ok|done",
    DASH: "minus|dash",
}
_SHAPES = {"tick": TICK, "cross": CROSS, None: ""}
_LONGEST_LABEL = 20  # characters; a longer one describes a photo


def _named(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?<!form-)({words})\d?(-({_STYLES}))*(?!\S)")


_AS_ANSWER = {mark: _named(words) for mark, words in _ANSWERS.items()}
_AS_PICTURE = {mark: _named("|".join(filter(None, [_ANSWERS.get(mark), words]))) for mark, words in _PICTURES.items()}


def of_class(tag: str, classes: str) -> str:
    """The mark that an icon font or a stylesheet would draw for an element."""
    return _by_name(classes, is_picture=tag == "i" or (tag == "span" and "icon" in classes))


def of_picture(element: LexborNode, attributes: Attributes, *, in_cell: bool, in_item: bool) -> str:
    """What an `img` or `svg` says. Outside tables and lists, only a tick or a cross is more than decoration."""
    label = _label(element, attributes)
    if len(label) <= _LONGEST_LABEL and (mark := _by_name(label.replace(" ", "-"), is_picture=True)):
        return label if in_cell else mark
    drawing = _drawing(element, attributes)
    mark = _by_name(_name(element, attributes), is_picture=True) or _SHAPES[shapes.recognise(drawing)]
    if mark and in_cell:
        return f"{mark} {label}"
    if mark or not (in_cell or in_item):
        return mark
    # One that we cannot name must still show when it is swapped for another.
    identity = drawing or (_file_name(attributes) if in_cell else "")
    return label or (f"[icon {hashlib.sha256(identity.encode()).hexdigest()[:4]}]" if identity else "")


def _label(element: LexborNode, attributes: Attributes) -> str:
    label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title")
    if not label and element.tag == "svg" and (title := element.css_first("title")):
        label = title.text()
    return (label or "").strip()


def _name(element: LexborNode, attributes: Attributes) -> str:
    names = [attributes.get(name) for name in ("class", "data-icon", "data-lucide", "data-testid", "name")]
    if element.tag == "img":
        names.append(_file_name(attributes))
    else:
        names.append(_reference(element))
    return " ".join(filter(None, names))


def _file_name(attributes: Attributes) -> str:
    address = attributes.get("data-src") or attributes.get("src") or ""
    if address.startswith("data:"):
        return hashlib.sha256(address.encode()).hexdigest()
    # What follows the first dot is the type, and often a hash that changes with each build.
    return PurePosixPath(re.split("[?#]", address)[0]).name.partition(".")[0]


def _reference(svg: LexborNode) -> str:
    """The id of the sprite's symbol that it shows."""
    use = svg.css_first("use")
    address = (use.attributes.get("href") or use.attributes.get("xlink:href")) if use else ""
    return (address or "").rpartition("#")[2]


@lru_cache(maxsize=4096)
def _by_name(names: str, *, is_picture: bool) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_+|--+", "-", names).lower()
    patterns = _AS_PICTURE if is_picture else _AS_ANSWER
    return next((mark for mark, pattern in patterns.items() if pattern.search(words)), "")


def _drawing(element: LexborNode, attributes: Attributes) -> str:
    """Its strokes, as the data of one path."""
    if element.tag != "svg":
        return ""
    strokes = []
    for shape in element.css("path, polyline, polygon, line, use"):
        values = shape.attributes
        if shape.tag == "use":
            strokes.append(f"#{_reference(element)}")
        elif shape.tag == "line":
            strokes.append("M" + " ".join(values.get(name) or "0" for name in ("x1", "y1", "x2", "y2")))
        elif values.get("fill") != "none" or values.get("stroke", "none") != "none" or attributes.get("stroke"):
            # Each path starts from the origin, also one whose first move is relative.
            strokes.append(f"M0 0{values.get('d')}" if values.get("d") else f"M{values.get('points')}")
    return "".join(strokes)
