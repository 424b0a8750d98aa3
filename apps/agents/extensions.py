"""Python functions that an installed package offers as tools and hooks. `fleetdash.extend` is the public face."""

import functools
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, Literal, TypeVar, overload

from pydantic import TypeAdapter

ENTRY_POINT_GROUP = "fleetdash.extensions"

F = TypeVar("F", bound=Callable[..., Any])
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ToolUse:
    """What a hook is shown. `output` is None before the tool has run."""

    role: str
    tool: str
    input: dict[str, Any]
    output: Any
    succeeded: list[str]


@dataclass(frozen=True)
class Ruling:
    """A hook's answer. `set` replaces fields: of the input before the tool runs, of its output afterwards."""

    decision: Literal["allow", "ask", "deny"] | None = None
    reason: str = ""
    set: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PythonTool:
    description: str
    idempotent: bool
    arguments: TypeAdapter[Any]  # validating an input calls the function with it


Hook = Callable[[ToolUse], Ruling | None]

_tools: dict[str, PythonTool] = {}
_hooks: dict[str, Hook] = {}


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str = "", idempotent: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str = "", idempotent: bool = False) -> Any:
    """Offers a typed function as a tool. Its docstring is the description, and its parameters are the input."""

    def register(function: F) -> F:
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{function.__name__} is async; a tool is a plain function, and gets a thread of its own.")
        _tools[name or function.__name__] = PythonTool(
            inspect.getdoc(function) or "", idempotent, TypeAdapter(function)
        )
        return function

    return register(function) if function else register


def hook(function: Hook, /) -> Hook:
    """Offers a function as a hook. It gets a `ToolUse`, and returns a `Ruling` or None."""
    _hooks[function.__name__] = function
    return function


def find_tool(name: str) -> PythonTool | None:
    load()
    return _tools.get(name)


def find_hook(name: str) -> Hook | None:
    load()
    return _hooks.get(name)


@functools.cache
def load() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception:
            # Its tools then fail and its hooks deny; fleets that do not use it are not held up.
            logger.exception("The extension %s could not be loaded", entry_point.name)
