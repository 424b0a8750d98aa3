"""A fleet file's bytes as plain data, with the line of every value.

It builds on the parser's events, not on a loaded document, so that a runaway file is refused before it is expanded.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import yaml

from apps.core.errors import TooLarge
from apps.core.schemas import show
from apps.core.text import storable
from apps.fleets.fields import Unquoted
from apps.fleets.problems import InvalidDefinition, Path, Problem

MAX_BYTES = 1024 * 1024
MAX_VALUES = 50_000
MAX_DEPTH = 40
TOO_LARGE = "A fleet file may hold at most 1 MB."

_NULLS = ("", "~", "null", "Null", "NULL")
_CONTROL = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_ONLY_JSON_ALLOWS = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_PAST_UNICODE = re.compile(r"\\U(?!000|0010)[0-9a-fA-F]{8}")
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep."
_QUOTE_IT = "Put the whole value in quotes."
_HINTS = {
    r"^\s*\t": "Indent with spaces, not tabs.",
    r"^\s*```": "Leave out Markdown's ``` lines.",
    r"""(?<!["'])enum\s*\[|\w\?\s*:""": 'Inside {} or [], YAML needs "note?" and "enum[a, b]" in quotes.',
    r"\$\{|\{(week|date)\}": f"Inside {{}} or [], YAML does not allow braces in a value. {_QUOTE_IT}",
    r":\s+[*!&@%`]": f"YAML gives the first character of this value a meaning of its own. {_QUOTE_IT}",
    r"^[^{]*: .*:(\s|$)": "A value that holds ': ' needs quotes, or a block that starts with |.",
}
_NOTICED_LATER = {
    r"[ -]*([\w-]+:)?\xa0": "a no-break space where YAML needs a plain one",
    r"\s*//": "a comment that starts with //, where YAML needs #",
}


@dataclass(frozen=True)
class Node:
    """A value in the file. `children` maps each key, or each index, to its node."""

    value: Any
    line: int
    children: dict[Any, "Node"]
    count: int = 1  # these three are measured with aliases expanded
    length: int = 0
    height: int = 0

    def line_of(self, path: Path) -> int:
        """The line of a path, or of as much of it as is there."""
        return self.children[path[0]].line_of(path[1:]) if path and path[0] in self.children else self.line


def read(content: bytes | str) -> tuple[Node, list[Problem]]:
    """The document, and the faults that did not stop the reading."""
    text = _as_yaml(_decode(content))
    if control := _CONTROL.search(text):
        _refuse(text.count("\n", 0, control.start()) + 1, f"the control character {control[0]!r} is not allowed.")
    # libyaml is many times quicker, but refuses the \ud83d\ude00 with which JSON spells an emoji.
    loader = yaml.SafeLoader if _SURROGATE_ESCAPE.search(text) else getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    builder = _Builder(yaml.parse(text, loader))
    try:
        return builder.document(), builder.problems
    except yaml.MarkedYAMLError as error:
        raise InvalidDefinition([_syntax_problem(error, text.split("\n"))]) from error
    except (ValueError, OverflowError):  # PyYAML's own scanner lets these through, without a place
        escape = _PAST_UNICODE.search(text)
        line = text.count("\n", 0, escape.start()) + 1 if escape else 1
        _refuse(line, f"the escape {escape[0]} names no character." if escape else "this is not valid YAML.")


def _decode(content: bytes | str) -> str:
    if len(content) > MAX_BYTES:
        raise TooLarge(TOO_LARGE)
    if isinstance(content, bytes):
        try:
            content = content.decode(json.detect_encoding(content), "surrogatepass")
        except UnicodeDecodeError as error:
            _refuse(error.object.count(b"\n", 0, error.start) + 1, "this is not UTF-8 text. Save the file as UTF-8.")
    return re.sub("\r\n?", "\n", storable(content).removeprefix("\ufeff"))


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for its tabs and a few characters in strings."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _ONLY_JSON_ALLOWS.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\t", " "))


def _syntax_problem(error: yaml.MarkedYAMLError, lines: list[str]) -> Problem:
    at_fault = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and may meet its own limit before ours
        return Problem((), _TOO_DEEP, at_fault + 1)
    opened = error.context_mark.line if error.context_mark else at_fault
    source = "".join(lines[at_fault : at_fault + 1])
    if "simple key" in (error.context or "") or not source.strip():  # noticed only after the faulty line
        at_fault, source = opened, "".join(lines[opened : opened + 1])
    message = f"{show(source.strip())} is not valid YAML: {error.problem}"
    if opened != at_fault:
        message += f" ({error.context} that starts on line {opened + 1})"
    hint = next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, source[:500])), "")
    for pattern, mistake in _NOTICED_LATER.items():
        numbers = (number for number, line in enumerate(lines[: at_fault + 1], 1) if re.match(pattern, line))
        if number := next(numbers, None):
            hint += f" Line {number} has {mistake}."
    return Problem((), f"{message}.{hint}", at_fault + 1)


def _refuse(line: int, message: str, path: Path = ()) -> NoReturn:
    raise InvalidDefinition([Problem(path, message, line)])


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.problems: list[Problem] = []
        self.anchors: dict[str, Node] = {}
        self.count = self.length = 0

    def document(self) -> Node:
        roots = [self._node(event, ()) for event in self.events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if root.value is not None]
        if not roots:
            _refuse(1, "the file is empty. It needs `fleet` and `roles`; `fleetdash init` writes a starter.")
        if len(roots) > 1:
            _refuse(roots[1].line, "a second document starts here. A file holds one fleet.")
        return roots[0]

    def _node(self, event: Any, path: Path) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                _refuse(line, f"*{event.anchor} refers to no finished anchor. If it is text, put it in quotes.", path)
            node = self.anchors[str(event.anchor)]
            self._spend(node, path, line)
            return replace(node, line=line)
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|map|seq)", event.tag):
            self.problems.append(Problem(path, f"YAML reads {show(event.tag)} as a tag. {_QUOTE_IT}", line))
        if isinstance(event, yaml.ScalarEvent):
            node = Node(_scalar(event), line, {}, length=len(event.value))
            self._spend(node, path, line)
        else:
            node = self._collection(event, path, line)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _collection(self, event: Any, path: Path, line: int) -> Node:
        count, length = self.count, self.length
        self._spend(Node(None, line, {}), path, line)
        value: Any
        children: dict[Any, Node]
        if isinstance(event, yaml.MappingStartEvent):
            children = self._entries(path)
            value = {key: child.value for key, child in children.items()}
        else:
            children = {index: self._node(item, (*path, index)) for index, item in enumerate(self._members())}
            value = [child.value for child in children.values()]
        height = 1 + max((child.height for child in children.values()), default=0)
        return Node(value, line, children, self.count - count, self.length - length, height)

    def _entries(self, path: Path) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self._members():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                _refuse(line, f"a key must be plain text. If this is a value: {_QUOTE_IT.lower()}", path)
            key = storable(event.value)
            self.length += len(key)
            node = replace(self._node(next(self.events), (*path, key)), line=line)
            if key == "<<" and not event.style:
                for source in node.children.values() if isinstance(node.value, list) else [node]:
                    if not isinstance(source.value, dict):
                        _refuse(line, "<< takes a mapping, or a list of them.", path)
                    merged |= {name: child for name, child in source.children.items() if name not in merged}
            elif key in own:
                message = f"duplicate key {show(key)}; it is also on line {own[key].line}."
                self.problems.append(Problem((*path, key), message, line))
            else:
                own[key] = node
        return merged | own

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _spend(self, node: Node, path: Path, line: int) -> None:
        self.count += node.count
        self.length += node.length
        if len(path) + node.height > MAX_DEPTH:
            _refuse(line, _TOO_DEEP)
        if self.count > MAX_VALUES or self.length > MAX_BYTES:
            _refuse(line, f"with its aliases expanded, the file holds more than {MAX_VALUES:,} values or 1 MB.")


def _scalar(event: Any) -> str | None:
    text = storable(event.value)
    if event.style or (event.tag or "").endswith(":str"):
        return text
    return None if text in _NULLS else Unquoted(text)
