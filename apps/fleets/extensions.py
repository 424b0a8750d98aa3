"""Python functions that an installed package offers as tools and hooks. `fleetdash.extend` is the public face."""

import functools
import inspect
import logging
import uuid
from collections.abc import Callable
from contextvars import ContextVar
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
    labels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Ruling:
    """A hook's answer. `set` replaces fields: of the input before the tool runs, of its output afterwards."""

    decision: Literal["allow", "ask", "deny"] | None = None
    reason: str = ""
    set: dict[str, Any] = field(default_factory=dict)


class ToolFailure(Exception):
    """Raised by a tool that cannot do what was asked. The model is told the message, and the run goes on."""


@dataclass(frozen=True)
class PythonTool:
    description: str
    idempotent: bool
    input_schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Any]  # turns the input into the parameters' types first


Hook = Callable[[ToolUse], Ruling | None]

_tools: dict[str, PythonTool] = {}
_hooks: dict[str, Hook] = {}
effect_key: ContextVar[str] = ContextVar("effect_key", default="")


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str = "", idempotent: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str = "", idempotent: bool = False) -> Any:
    """Offers a typed function as a tool. Its docstring is the description, and its parameters are the input."""

    def register(function: Any) -> Any:
        _claim(name or function.__name__, function, _tools)
        for parameter in inspect.signature(function).parameters.values():
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if parameter.annotation is parameter.empty or not by_name:
                raise TypeError(
                    f"{function.__name__}: each parameter needs a name and a type, but there is {parameter}."
                )
        adapter: TypeAdapter[Any] = TypeAdapter(function)
        description = inspect.getdoc(function) or ""
        _tools[name or function.__name__] = PythonTool(
            description, idempotent, adapter.json_schema(), adapter.validate_python
        )
        return function

    return register(function) if function else register


def hook(function: Hook, /) -> Hook:
    """Offers a function as a hook. It gets a `ToolUse`, and returns a `Ruling` or None."""
    _claim(function.__name__, function, _hooks)
    _hooks[function.__name__] = function
    return function


def idempotency_key() -> str:
    """Inside a tool: a key that stays the same when this call is made again, to pass on to the system it changes."""
    return effect_key.get() or uuid.uuid4().hex


def find_tool(name: str) -> PythonTool | None:
    load()
    return _tools.get(name)


def find_hook(name: str) -> Hook | None:
    load()
    return _hooks.get(name)


def tool_names() -> list[str]:
    load()
    return list(_tools)


def hook_names() -> list[str]:
    load()
    return list(_hooks)


@functools.cache
def load() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except (Exception, SystemExit):
            # Its tools then fail and its hooks deny; fleets that do not use it are not held up.
            logger.exception("The extension %s could not be loaded", entry_point.name)


def _claim(name: str, function: Callable[..., Any], taken: dict[str, Any]) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} is async. Write a plain function: it gets a thread of its own.")
    if name in taken:
        raise ValueError(f"The name {name!r} is taken by another function.")
