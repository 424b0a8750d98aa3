"""Holds a request against the installed SDK's parameter types. Pydantic would check their `Iterable`s only lazily."""

import functools
from types import NoneType, UnionType
from typing import Literal, Required, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

SENT_AS_HEADERS = {"betas", "user_profile_id", "workspace_id"}


def type_objection(body, *, beta):
    if misplaced := body.keys() & SENT_AS_HEADERS:
        return f"{min(misplaced)}: Extra inputs are not permitted"
    return request_shape(beta=beta, streams=body.get("stream") is True).misfit(body, "").removeprefix(".")


@functools.cache
def request_shape(*, beta, streams):
    if beta:
        from anthropic.types.beta import message_create_params as params
    else:
        from anthropic.types import message_create_params as params
    return Shape(params.MessageCreateParamsStreaming if streams else params.MessageCreateParamsNonStreaming)


class Shape:
    """A type, taken apart once and only as far as requests reach into it."""

    def __init__(self, hint):
        self.hint, self.origin, self.is_record = hint, get_origin(hint), is_typeddict(hint)
        self.is_union = self.origin in (Union, UnionType)
        self.literals = get_args(hint) if self.origin is Literal else ()

    def misfit(self, value, path):
        if self.hint is object:
            return ""
        if self.is_union:
            return self._union_misfit(value, path)
        if type(value) not in self.json_types:
            return f"{path}: {value!r:.80} has the wrong type"
        if self.literals:
            return "" if value in self.literals else f"{path}: {value!r} is not one of {self.literals}"
        if self.is_record:
            return self._record_misfit(value, path)
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return _first(self.arguments[-1].misfit(item, f"{path}.{key}") for key, item in items)
        return ""

    def _record_misfit(self, value, path):
        if unknown := value.keys() - self.fields.keys():
            return f"{path}.{min(unknown)}: Extra inputs are not permitted"
        if missing := self.required - value.keys():
            return f"{path}.{min(missing)}: Field required"
        return _first(self.fields[name].misfit(item, f"{path}.{name}") for name, item in value.items())

    def _union_misfit(self, value, path):
        meant = [choice for choice in self.arguments if choice.is_meant_by(value)]
        meant.sort(key=lambda choice: choice.tag is None)  # the complaint of one that the value names comes first
        misfits = [choice.misfit(value, path) for choice in meant]
        if not misfits:
            return f"{path}: {value!r:.80} is none of the types that can stand here"
        return misfits[0] if all(misfits) else ""

    def is_meant_by(self, value):
        if type(value) not in self.json_types:
            return False
        return self.tag is None or value.get(self.tag) in self.fields[self.tag].literals

    @functools.cached_property
    def json_types(self):
        kind = self.origin or self.hint
        if self.literals:
            return {type(value) for value in self.literals}
        if self.is_record:
            return {dict}
        if kind in (str, int, float, bool, NoneType, dict, list):
            return {int, float} if kind is float else {kind}
        # Anything else, such as a file or a response's object, cannot be in JSON.
        return {list} if kind.__name__ in ("Iterable", "Sequence") else set()

    @functools.cached_property
    def arguments(self):
        return [Shape(argument) for argument in get_args(self.hint)]

    @functools.cached_property
    def fields(self):
        return {name: Shape(hint) for name, hint in get_type_hints(self.hint).items()} if self.is_record else {}

    @functools.cached_property
    def required(self):
        """The SDK's annotations are strings, so `__required_keys__` does not see its `Required`."""
        hints = get_type_hints(self.hint, include_extras=True)
        return {name for name, hint in hints.items() if get_origin(hint) is Required}

    @functools.cached_property
    def tag(self):
        """The field that tells it from the other members of a union."""
        tags = (name for name in ("type", "role") if name in self.fields and name in self.required)
        return next((name for name in tags if self.fields[name].literals), None)


def _first(misfits):
    return next(filter(None, misfits), "")
