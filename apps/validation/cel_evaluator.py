"""cel-python's interpreter, with a limit on the time and the memory that one expression may take."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from celpy import celtypes
from celpy.evaluation import Activation, CELEvalError, Evaluator

MAX_SECONDS = 2
MAX_SIZE = 20_000_000  # characters, of all the values that it holds at one time

_SIZE_OF_AN_ITEM = 16


class TooCostly(Exception):
    """Not an error of CEL's, which `||` or `has` could turn into an answer."""


class TooSlow(TooCostly):
    pass


@dataclass
class Allowance:
    seconds: float  # of this thread's processor time, so that a busy machine changes no result
    began: float = field(default_factory=time.thread_time)
    held: int = 0


def require_room(size: int) -> None:
    if size > MAX_SIZE:
        raise TooCostly(f"it builds values of more than {MAX_SIZE:,} characters")


def size_of(value: Any) -> int:
    """A part that is shared counts each time, as it would when written out."""
    size, pending = 0, [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            size += len(item)
        elif isinstance(item, list | dict):
            size += _SIZE_OF_AN_ITEM * len(item)
            require_room(size)
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    require_room(size)
    return size


def _logical(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Given two errors, cel-python quotes both in a third, whose length then doubles with each further one."""

    def apply(left: Any, right: Any) -> Any:
        if isinstance(left, celtypes.BoolType) or isinstance(right, celtypes.BoolType):
            return function(left, right)
        errors = (side for side in (left, right) if isinstance(side, CELEvalError))
        return next(errors, CELEvalError("no such overload"))

    return apply


both = _logical(celtypes.logical_and)
either = _logical(celtypes.logical_or)


class LimitedEvaluator(Evaluator):
    """Each method is named after a rule of the grammar. Every item, argument and body of a macro is an `expr`."""

    def __init__(self, ast: Any, activation: Activation, allowance: Allowance) -> None:
        super().__init__(ast, activation)
        self.allowance = allowance

    def sub_evaluator(self, ast: Any) -> Evaluator:
        return LimitedEvaluator(ast, self.activation, self.allowance)

    def expr(self, tree: Any) -> Any:
        return self._charge(super().expr, tree)

    def addition(self, tree: Any) -> Any:
        adds = len(tree.children) > 1
        return self._charge(super().addition, tree) if adds else super().addition(tree)

    def member_dot_arg(self, tree: Any) -> Any:
        is_quantifier = tree.children[1] in ("all", "exists")
        return self._charge(self._quantify if is_quantifier else super().member_dot_arg, tree)

    def _quantify(self, tree: Any) -> Any:
        items: Any = self.visit(tree.children[0])
        if isinstance(items, CELEvalError):
            return items
        is_all = tree.children[1] == "all"
        return reduce(both if is_all else either, map(self.build_ss_macro_eval(tree), items), celtypes.BoolType(is_all))

    def _charge(self, rule: Callable[[Any], Any], tree: Any) -> Any:
        allowance = self.allowance
        held_before = allowance.held
        value = rule(tree)
        allowance.held = held_before + size_of(value)  # what went into the value is free again
        require_room(allowance.held)
        if time.thread_time() - allowance.began > allowance.seconds:
            raise TooSlow(f"it takes more than {allowance.seconds} seconds")
        return value
