"""CEL, the small language of hooks, checks and outcomes."""

import re
from collections.abc import Collection
from typing import Any

# Other errors, such as a division by zero, depend on the values themselves.
_ABOUT_SHAPE = re.compile(
    r"^there is no field|^it reads a field|^`in` needs|(mixes kinds of value|has no size|not true or false)$"
)


class ExpressionError(Exception):
    """An expression that does not parse, or that has no value for these variables."""


class TooSlow(ExpressionError):
    pass


def check(source: str, variables: Collection[str] | None = None) -> None:
    """Raises unless it parses, calls only functions that exist and, if `variables` is given, reads only those."""
    from apps.validation import cel

    try:
        cel.check_names(cel.parse(source), variables)
    except cel.Failure as error:
        raise ExpressionError(str(error)) from error


def evaluate(source: str, variables: dict[str, Any], *, seconds: float | None = None) -> Any:
    """The value, as plain JSON. `seconds` gives it less time than the limit."""
    from apps.validation import cel, cel_evaluator

    try:
        return cel.run(cel.parse(source), variables, seconds)
    except cel_evaluator.TooSlow as error:
        raise TooSlow(str(error)) from error
    except cel.Failure as error:
        raise ExpressionError(str(error)) from error


def holds(source: str, variables: dict[str, Any], *, seconds: float | None = None) -> bool:
    from apps.validation.schemas import show

    result = evaluate(source, variables, seconds=seconds)
    if not isinstance(result, bool):
        raise ExpressionError(f"the result is {show(result)}, not true or false")
    return result


def mistake(source: str, variables: dict[str, Any], *, is_rule: bool, seconds: float) -> str | None:
    """Its error, if that comes from the fields and the kinds of these values. A rule must be true or false."""
    try:
        (holds if is_rule else evaluate)(source, variables, seconds=seconds)
    except ExpressionError as error:
        return str(error) if _ABOUT_SHAPE.search(str(error)) else None
    return None
