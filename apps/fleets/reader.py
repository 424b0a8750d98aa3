"""A fleet file's bytes as plain data, with the line of every value."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import yaml
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from apps.core.errors import TooLarge
from apps.core.text import storable
from apps.fleets.fields import Unquoted
from apps.fleets.problems import InvalidDefinition, Path, Problem
from apps.validation.schemas import show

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
_TOO_MANY = f"with its aliases expanded, the file holds more than {MAX_VALUES:,} values or 1 MB."
_QUOTE_IT = "Put the whole value in quotes."
_HINTS = {
    r"^\s*\t": "Indent with spaces, not tabs.",
    r"^\s*```": "Leave out Markdown's ``` lines.",
    r"""(?<!["'])enum\s*\[|\w\?\s*:""": 'Inside {} or [], YAML needs "note?" and "enum[a, b]" in quotes.',
    r"\$\{|\{(week|date)\}": f"Inside {{}} or [], YAML does not allow braces in a value. {_QUOTE_IT}",
    r":\s+[*!&@%`]|(- |, |\[)\*": f"YAML gives the first character of this value a meaning of its own. {_QUOTE_IT}",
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

    def line_of(self, path: Path) -> int:
        """The line of a path, or of as much of it as is there."""
        return self.children[path[0]].line_of(path[1:]) if path and path[0] in self.children else self.line


def read(content: bytes | str) -> tuple[Node, list[Problem]]:
    """The document, and the faults that did not stop the reading."""
    text = _as_yaml(_decode(content))
    if control := _CONTROL.search(text):
        _refuse(text.count("\n", 0, control.start()) + 1, f"the control character {control[0]!r} is not allowed.")
    expansion = _Expansion()
    roots = [expansion.expand(root, ()) for root in _compose(text)]
    roots = [root for root in roots if root.value is not None]
    if not roots:
        _refuse(1, "the file is empty. It needs `fleet` and `roles`; `fleetdash init` writes a starter.")
    if len(roots) > 1:
        _refuse(roots[1].line, "a second document starts here. A file holds one fleet.")
    return roots[0], expansion.problems


def _compose(text: str) -> list[yaml.Node]:
    # libyaml is many times quicker, but refuses the \ud83d\ude00 with which JSON spells an emoji.
    parser = yaml.SafeLoader if _SURROGATE_ESCAPE.search(text) else getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return list(yaml.compose_all(parser(text), _Composer))  # type: ignore[arg-type]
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
        try:  # YAML allows the same encodings as JSON: UTF-8, -16 and -32, with or without a byte-order mark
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


class _Composer(Composer, BaseResolver):
    """PyYAML's own, for either parser. libyaml's cannot be stopped, and refuses an anchor's name that is used again."""

    def __init__(self, parser: Any) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self.dispose, self.count = parser.dispose, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self.count += 1
        if self.count > 2 * MAX_VALUES:  # keys count here too
            _refuse(_line(event), _TOO_MANY)
        if isinstance(event, yaml.AliasEvent):
            return super().compose_node(parent, index)
        self.anchors.pop(event.anchor, None)
        try:
            node: Any = super().compose_node(parent, index)
        except RecursionError:
            _refuse(_line(event), _TOO_DEEP)
        node.tag = event.tag or ""  # as it was written: the field decides what a value is
        return node


class _Expansion:
    """Turns YAML's nodes into values. A few lines of aliases can stand for billions, so it counts as it goes."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.count = self.length = self.furthest_line = 0  # an alias leads back to earlier lines

    def expand(self, node: yaml.Node, path: Path) -> Node:
        line = _line(node)
        self.furthest_line = max(self.furthest_line, line)
        self.count += 1
        self.length += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if len(path) > MAX_DEPTH:
            _refuse(self.furthest_line, _TOO_DEEP)
        if self.count > MAX_VALUES or self.length > MAX_BYTES:
            _refuse(self.furthest_line, _TOO_MANY)
        if node.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|map|seq)", node.tag):
            self.problems.append(Problem(path, f"YAML reads {show(node.tag)} as a tag. {_QUOTE_IT}", line))
        if isinstance(node, yaml.ScalarNode):
            return Node(_scalar(node), line, {})
        if isinstance(node, yaml.SequenceNode):
            items = {index: self.expand(item, (*path, index)) for index, item in enumerate(node.value)}
            return Node([item.value for item in items.values()], line, items)
        entries = self._entries(node, path)
        return Node({key: entry.value for key, entry in entries.items()}, line, entries)

    def _entries(self, mapping: yaml.Node, path: Path) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key_node, value in mapping.value:
            line = _line(key_node)
            if not isinstance(key_node, yaml.ScalarNode):
                _refuse(line, f"a key must be plain text. If this is a value: {_QUOTE_IT.lower()}", path)
            key = storable(key_node.value)
            self.length += len(key)
            node = replace(self.expand(value, (*path, key)), line=line)
            if key == "<<" and not key_node.style:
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


def _line(node_or_event: Any) -> int:
    return node_or_event.start_mark.line + 1


def _scalar(node: yaml.ScalarNode) -> str | None:
    text = storable(node.value)
    if node.style or node.tag.endswith(":str"):
        return text
    return None if text in _NULLS else Unquoted(text)
