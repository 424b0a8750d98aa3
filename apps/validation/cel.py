"""cel-python, fitted to JSON, which has one kind of number. Slow to import: use `expressions` instead.

The dialect is frozen. Stored hooks, evals and outcomes are written in it, so no expression may change its result, even
towards standard CEL. `test_expressions.py` pins each operator and function.
"""

import math
import operator
import re
import threading
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any

import celpy
import re2
from celpy import celtypes
from celpy.evaluation import CELEvalError, base_functions

from apps.core.text import clip, did_you_mean
from apps.validation import cel_evaluator
from apps.validation.dates import iso_date
from apps.validation.schemas import show

MAX_LENGTH = 4000

_BINDING_MACROS = ("all", "exists", "exists_one", "filter", "map")
_parsing = threading.Lock()


class Failure(Exception):
    pass


@lru_cache(maxsize=1024)
def parse(source: str) -> Any:
    if len(source) > MAX_LENGTH:
        raise Failure(f"it is longer than {MAX_LENGTH} characters")
    try:
        with _parsing:
            return _environment().compile(source)
    except celpy.CELParseError as error:
        hint = ". Write &&, || and ! for and, or and not" if re.search(r"\b(and|or|not)\b", source) else ""
        raise Failure(f"it does not parse at column {error.column or 1}{hint}") from error


def check_names(tree: Any, variables: Collection[str] | None) -> None:
    functions = {*base_functions, *_FUNCTIONS, *_BINDING_MACROS, "has", "dyn"}
    calls: list[tuple[Any, Any]] = [(node.children[0], None) for node in tree.find_data("ident_arg")]
    calls += [(node.children[1], node.children[-1]) for node in tree.find_data("member_dot_arg")]
    bound = set()
    for name, arguments in calls:
        if name not in functions:
            hint = did_you_mean("size" if name in ("len", "length") else name, functions)
            raise Failure(f"there is no function {str(name)!r}.{hint}".removesuffix("."))
        if name in _BINDING_MACROS and getattr(arguments, "children", None):
            bound |= _variables(arguments.children[0])
    if variables is not None and (unknown := sorted(_variables(tree) - bound - functions - set(variables))):
        name = unknown[0]
        hint = did_you_mean(name, variables)
        holder = next(iter(variables), "input")
        hint = hint or f""" A field is read as {holder}.{name}, and text needs quotes of its own, as in '"{name}"'"""
        raise Failure(f"{name!r} is not one of its variables ({', '.join(variables)}).{hint}")


def run(tree: Any, variables: dict[str, Any], seconds: float | None) -> Any:
    try:
        needed = {name: _to_cel(variables[name]) for name in _variables(tree) & variables.keys()}
        activation = celpy.InterpretedRunner(_environment(), tree, _FUNCTIONS).new_activation()
        allowance = cel_evaluator.Allowance(seconds or cel_evaluator.MAX_SECONDS)
        return _to_json(cel_evaluator.LimitedEvaluator(tree, activation, allowance).evaluate(needed))
    except cel_evaluator.TooSlow:
        raise
    except Exception as error:  # the interpreter lets errors of every kind through
        raise Failure(_reason(error)) from error


@cache
def _environment() -> celpy.Environment:
    return celpy.Environment()


def _variables(tree: Any) -> set[str]:
    return {str(node.children[0]) for node in tree.find_data("ident")}


def _reason(error: BaseException) -> str:
    text = str(error.args[0]) if error.args else type(error).__name__
    if missing := re.search(r"no such member in mapping: \\*'(.*?)\\*'", text):
        return f"there is no field {missing[1]!r}"
    if "does not support field selection" in text:
        return "it reads a field of something that is not an object"
    if text == "return error for overflow":
        return "a value cannot be converted, or is out of range"
    if "overload" in text:
        return "an operator or function was given a value of the wrong kind"
    return clip(text.partition(" (in activation")[0], 300)


def _to_cel(value: Any) -> Any:
    if isinstance(value, dict):
        return celtypes.MapType({_to_cel(key): _to_cel(item) for key, item in value.items()})
    if isinstance(value, list | tuple | set | frozenset):
        return celtypes.ListType([_to_cel(item) for item in value])
    if isinstance(value, int) and abs(value) >= 2**63:
        return celtypes.DoubleType(value)
    return celpy.json_to_cel(value)


def _to_python(value: Any) -> Any:
    if isinstance(value, CELEvalError):
        raise value
    if isinstance(value, celtypes.BoolType):
        return bool(value)
    if isinstance(value, dict):
        return {_to_python(key): _to_python(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_python(item) for item in value]
    return next((kind(value) for kind in (bool, int, float, str) if isinstance(value, kind)), value)


def _to_json(value: Any) -> Any:
    value = _to_python(value)
    if isinstance(value, dict):
        return {str(key): _to_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, datetime | timedelta):
        return str(value)
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("the result is not a JSON value")


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a function of Python values serve in CEL, where an error is a value that `||` and `&&` may drop."""

    def call(*arguments: Any) -> Any:
        try:
            result = function(*map(_to_python, arguments))
            cel_evaluator.size_of(result)  # raises before a copy is made of what is too large
            return _to_cel(result)
        except CELEvalError as error:
            return error
        except (ValueError, TypeError, ArithmeticError) as error:
            return CELEvalError(str(error))

    return call


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(item, right[key]) for key, item in left.items())
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _binary(symbol: str, function: Callable[[Any, Any], Any], *, also: tuple[type, ...] = ()) -> Callable[..., Any]:
    """An operator for two numbers, two times, or two values of one of the kinds in `also`."""

    def apply(left: Any, right: Any) -> Any:
        numbers = _is_number(left) and _is_number(right)
        times = isinstance(left, datetime | timedelta) and isinstance(right, datetime | timedelta)
        if not (numbers or times or (type(left) is type(right) and isinstance(left, also))):
            raise TypeError(f"{show(_to_json(left))} {symbol} {show(_to_json(right))} mixes kinds of value")
        return function(left, right)

    return _plain(apply)


def _divide(left: Any, right: Any) -> Any:
    return left // right if left % right == 0 else left / right


def _remainder(left: Any, right: Any) -> Any:
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _is_in(item: Any, container: Any) -> bool:
    if not isinstance(container, list | dict):
        raise TypeError("`in` needs a list or an object; for text, use text.contains(part)")
    return any(_equal(item, member) for member in container)


def _size(value: Any) -> int:
    if not isinstance(value, str | bytes | list | dict):
        raise TypeError(f"{show(_to_json(value))} has no size")
    return len(value)


def _matches(text: str, pattern: str) -> bool:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.search(pattern, text, options) is not None
    except re2.error:
        raise ValueError(f"{pattern!r} is not a regular expression") from None


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    found = str.count(text, old)
    times = found if count < 0 else min(found, count)
    cel_evaluator.require_room(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, count)


_FUNCTIONS: dict[str, Any] = {
    "_&&_": cel_evaluator.both,
    "_||_": cel_evaluator.either,
    "_==_": _plain(_equal),
    "_!=_": _plain(lambda left, right: not _equal(left, right)),
    "_<_": _binary("<", operator.lt, also=(str,)),
    "_<=_": _binary("<=", operator.le, also=(str,)),
    "_>_": _binary(">", operator.gt, also=(str,)),
    "_>=_": _binary(">=", operator.ge, also=(str,)),
    "_+_": _binary("+", operator.add, also=(str, list)),
    "_-_": _binary("-", operator.sub),
    "_*_": _binary("*", operator.mul),
    "_/_": _binary("/", _divide),
    "_%_": _binary("%", _remainder),
    "_in_": _plain(_is_in),
    "size": _plain(_size),
    "matches": _plain(_matches),
    "iso_date": _plain(iso_date),
    "lowerAscii": _plain(str.lower),
    "upperAscii": _plain(str.upper),
    "trim": _plain(str.strip),
    "split": _plain(str.split),
    "replace": _plain(_replace),
}
