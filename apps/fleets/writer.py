"""A definition as YAML that people like to read, and that reads back the same."""

import re
from typing import Any

import yaml

from apps.fleets.fields import Unquoted

_SHORT_LIST = 60  # characters that still fit beside their key
_ODD_LINE_BREAK = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if _ODD_LINE_BREAK.search(text) or not isinstance(Unquoted(text).as_json(), str):
        style = '"'
    elif "\n" in text:
        style = "|"
    elif len(text) > 100 and " " in text:
        style = ">"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    short = all(isinstance(item, str) for item in items) and len(", ".join(items)) <= _SHORT_LIST
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def to_yaml(definition: dict[str, Any]) -> str:
    return yaml.dump(definition, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
