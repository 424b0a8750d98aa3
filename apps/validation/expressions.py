"""CEL, the small language of hooks, checks and outcomes."""

from collections.abc import Collection
from typing import Any


class ExpressionError(Exception):
    """An expression that does not parse, or that has no value for these variables."""


def check(source: str, variables: Collection[str] | None = None) -> None:
    """Raises unless it parses, calls only functions that exist and, if `variables` is given, reads only those."""
    from apps.validation import cel

    try:
        cel.check_names(cel.parse(source), variables)
    except cel.Failure as error:
        raise ExpressionError(str(error)) from error


def evaluate(source: str, variables: dict[str, Any]) -> Any:
    """The value, as plain JSON."""
    from apps.validation import cel

    try:
        return cel.run(cel.parse(source), variables)
    except cel.Failure as error:
        raise ExpressionError(str(error)) from error


def holds(source: str, variables: dict[str, Any]) -> bool:
    from apps.validation.schemas import show

    result = evaluate(source, variables)
    if not isinstance(result, bool):
        raise ExpressionError(f"the result is {show(result)}, not true or false")
    return result
