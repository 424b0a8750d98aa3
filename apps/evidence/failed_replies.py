"""Tells whether a reply that raised no error says that it failed, by the shapes that APIs use for that."""

import re
from typing import Any

from apps.core.text import clip, one_line
from apps.evidence import terms

_FLAG = re.compile(r"(is)?(ok|succes(s|sful)?|succeeded|erfolg(reich)?|exito)")
_ERROR = re.compile(r"(is|has)?(err(or|eur|ore)?|fault|exception|fehler)s?(message|msg|code|description|meldung|text)?")
_STATUS = re.compile(r"(http|response)?(status|statut|estado|result)?(code)?|.*severity")
_FAILING = {"error", "fail", "failed", "failure", "fehler", "erreur", "ko", "nok"}
_NO_ERROR = {"", "0", "ok", "none", "null", "false", "success"}
_SUCCESS_CODES = {0, 1, *range(200, 300), 10000, 20000}
_WRAPPER = re.compile(r"(soap)?(envelope|body)|.*(reply|response)|info|meta|header|status")
_ID = re.compile(r"(uu)?id|key|number")
# What an error's body holds beside the error. Any other field with text in it is data, and the reply a record.
_ENVELOPE = re.compile(
    r"err.*|.*(message|msg|code|status|time|timestamp|url|uri|version)s?|(request|trace|correlation).*|doc.*|retry.*"
    r"|details?|title|type|reason|description|path|instance|hint|help|warnings?|(response)?meta(data)?|extensions"
    r"|locations|needed|provided|jsonrpc|param|field|source|result|query|action|body|headers|fault.*|exception"
    r"|fehler.*|.*meldung|nachricht|hinweis|mensaje|estado|statut|info(rmation)?|notices?|notifications?|text|.*severity"
)
_NOTICE = re.compile("information|note|notice|message|msg|detail|warning|hinweis|meldung")
_REASON = re.compile("err|fault|message|msg|meldung|detail|reason|title|text")
_RAISED = re.compile(r"\W{0,3}(\w*(error|exception)\b ?(\d{3}|[:!]|\w+ tool\b)|traceback \()", re.IGNORECASE)
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html|head|body)", re.IGNORECASE)


def complaint(value: Any) -> str | None:
    """What the reply says went wrong, or None if it reads as a success."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        return quote(value) if _RAISED.match(value) and len(value) < 2000 else None
    if not isinstance(value, dict):
        return None
    fields = {_plain(name): field for name, field in value.items()}
    if "jsonrpc" not in fields and any(map(_ID.fullmatch, fields)):
        return None
    data = [field for name, field in fields.items() if name != "id" and _is_data(name, field)]
    if any(_FLAG.fullmatch(name) and field is False for name, field in fields.items()):
        failed = not any(isinstance(field, dict | list) for field in data)
    else:
        failed = not data and (_has_an_error(fields) or _has_a_code_of_its_own(fields))
    if failed:
        return _reason(fields)
    inner = [field for name, field in fields.items() if isinstance(field, dict) and _WRAPPER.fullmatch(name)]
    return complaint(inner[0]) if len(inner) == 1 and data in ([], inner) else None


def message(value: Any) -> str:
    """Its longest text, if that is a sentence."""
    longest = max((leaf for leaf in terms.leaves(value) if isinstance(leaf, str)), key=len, default="")
    return longest if len(terms.words(longest)) > 1 and " " in longest else ""


def notice(value: Any) -> str:
    """The text of a reply whose only field is a message."""
    if isinstance(value, dict) and len(value) == 1:
        [(name, field)] = value.items()
        return field if isinstance(field, str) and _NOTICE.fullmatch(_plain(name)) else ""
    return ""


def is_web_page(value: Any) -> bool:
    return isinstance(value, str) and _WEB_PAGE.match(value) is not None


def quote(value: Any) -> str:
    return clip(one_line(terms.text_of(value)[:1000]), 160)


def _plain(name: str) -> str:
    return "".join(terms.words(name))


def _is_data(name: str, field: Any) -> bool:
    holds_text = any(isinstance(leaf, str) and leaf for leaf in terms.leaves(field))
    if name == "result" or not _ENVELOPE.fullmatch(name):
        return holds_text and field not in tuple(_FAILING)
    return False


def _has_an_error(fields: dict[str, Any]) -> bool:
    return any(_reports_an_error(name, field) for name, field in fields.items())


def _has_a_code_of_its_own(fields: dict[str, Any]) -> bool:
    """As in {"code": 40104, "msg": "...", "data": {}}."""
    code = fields.get("code")
    is_unusual = isinstance(code, int) and code not in _SUCCESS_CODES
    return is_unusual and bool(message(fields)) and "data" in fields and not fields["data"]


def _reports_an_error(name: str, field: Any) -> bool:
    if _ERROR.fullmatch(name):
        if isinstance(field, list):  # an error tracker lists its records under this name too
            return bool(field) and not any(_is_record(entry) for entry in field)
        if isinstance(field, int) and name.endswith("s"):  # a count
            return False
        return bool(field) and str(field).lower() not in _NO_ERROR
    if _STATUS.fullmatch(name) and isinstance(field, int | str):
        return field in range(400, 600) or str(field).lower() in _FAILING or str(field).endswith("Exception")
    return False


def _is_record(entry: Any) -> bool:
    return isinstance(entry, dict) and any(_is_data(_plain(name), it) or name == "id" for name, it in entry.items())


def _reason(fields: dict[str, Any]) -> str:
    telling = [field for name, field in fields.items() if _REASON.search(name)]
    return quote(telling) or quote(list(fields.values()))
