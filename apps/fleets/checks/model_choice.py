"""Whether the models that a fleet names exist, and take what its roles ask of them.

What is true of models changes while a fleet is stored. So these rules refuse only the change that brings a fault in.
"""

from collections.abc import Iterable, Iterator

from apps.core.text import did_you_mean
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import DEFAULT_MODEL, FleetSpec, RoleSpec
from apps.llm import catalog, prices
from apps.llm.catalog import Listed
from apps.validation.schemas import show

USUAL_MODELS = [DEFAULT_MODEL, "claude-haiku-5-5", "claude-opus-5-5"]  # suggested while there is no list


def suggestions() -> list[str]:
    return list(catalog.current_list()) or USUAL_MODELS


def new_problems(spec: FleetSpec, *earlier: FleetSpec) -> list[Problem]:
    listed = catalog.current_list()
    old = {_identity(problem) for each in earlier for problem in _refusals(each, listed)}
    return [problem for problem in _refusals(spec, listed) if _identity(problem) not in old]


def problems(spec: FleetSpec) -> Iterator[Problem]:
    """Also those that are too uncertain to refuse a change for."""
    listed = catalog.current_list()
    yield from _unlisted(named(spec), listed)
    for name, role in spec.roles.items():
        limits = catalog.find(role.model, listed) or catalog.documented(role.model)
        yield from _effort(name, role, limits)
        yield from _max_tokens(name, role, limits)


def unpriced(spec: FleetSpec, *earlier: FleetSpec) -> Iterator[Problem]:
    """One for each model without a price that no earlier definition names."""
    if fault := prices.configuration_fault():
        yield Problem((), fault)
        return
    seen = {model for each in earlier for _, model in named(each)}
    for path, model in named(spec):
        if model not in seen and not prices.has_price(model):
            yield Problem(
                path,
                f"{show(model)} has no known price, so its cost is unknown and a budget in dollars stops its runs. "
                f"Check the name. {prices.WHERE_TO_ENTER}",
            )
        seen.add(model)


def named(spec: FleetSpec) -> Iterator[tuple[Path, str]]:
    for name, role in spec.roles.items():
        if not role.observed or any(each.judge for each in role.evals):
            yield ("roles", name, "model"), role.model
        if role.fallback_model:
            yield ("roles", name, "fallback_model"), role.fallback_model
        for index, each in enumerate(role.evals):
            if each.model:
                yield ("roles", name, "evals", index, "model"), each.model


def _refusals(spec: FleetSpec, listed: Listed) -> Iterator[Problem]:
    # A new role starts with the default model, before anyone can choose another.
    yield from _unlisted(((path, model) for path, model in named(spec) if model != DEFAULT_MODEL), listed)
    for name, role in spec.roles.items():
        limits = catalog.find(role.model, listed)
        yield from _effort(name, role, limits or catalog.documented(role.model))
        if limits:  # output limits have been raised before, so a documented one may be out of date
            yield from _max_tokens(name, role, limits)


def _unlisted(models: Iterable[tuple[Path, str]], listed: Listed) -> Iterator[Problem]:
    if not listed or prices.configuration_fault():
        return
    for path, model in models:
        # A gateway may serve more than it lists. Whoever gave such a model a price has vouched for its name.
        if not catalog.find(model, listed) and not prices.own_price(model):
            hint = _nearest(model, listed) or f" The newest are {', '.join(list(listed)[:5])}."
            yield Problem(path, f"{show(model)} is not in the API's list of models.{hint}")


def _nearest(model: str, listed: Listed) -> str:
    """A date in the listed id would make it look further from a name without one than another model is."""
    is_dated = catalog.undated(model) != model
    return did_you_mean(model.lower(), listed if is_dated else map(catalog.undated, listed))


def _effort(name: str, role: RoleSpec, limits: catalog.Limits) -> Iterator[Problem]:
    if not role.effort or role.effort in limits.efforts:
        return
    if limits.efforts:
        message = f"{role.model} does not take the effort {role.effort}. It takes {', '.join(limits.efforts)}."
    else:
        message = f"{role.model} takes no effort. Leave out {role.effort!r}, or choose another model."
    yield Problem(("roles", name, "effort"), message)


def _max_tokens(name: str, role: RoleSpec, limits: catalog.Limits) -> Iterator[Problem]:
    most = limits.max_output_tokens
    if role.max_tokens and most and role.max_tokens > most:
        message = f"{role.max_tokens:,} is more than the {most:,} tokens that {role.model} can write in one reply."
        yield Problem(("roles", name, "max_tokens"), message)


def _identity(problem: Problem) -> tuple[object, ...]:
    """Without an eval's place in its list, which changes when another is removed."""
    return *(step for step in problem.path if isinstance(step, str)), problem.message
