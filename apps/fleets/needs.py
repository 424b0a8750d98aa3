"""What a fleet needs from the machine that it runs on: secrets and extensions.

The workers' machine may differ from the one that applies the file, so a lack is a warning and refuses nothing.
"""

from collections.abc import Iterator

from apps.core.text import did_you_mean
from apps.fleets import extensions
from apps.fleets.checks.select import texts
from apps.fleets.checks.values import CLIENT_SECRETS, WITH_SECRETS
from apps.fleets.problems import Path, Problem
from apps.fleets.spec import FleetSpec
from apps.privacy import secrets
from apps.validation.schemas import show


def warnings(spec: FleetSpec, available: secrets.Secrets) -> Iterator[Problem]:
    for path, name in secrets_named(spec):
        try:
            if len(available.value_of(name)) < secrets.SHORTEST_MASKED:
                yield Problem(path, f"${{{name}}} is too short to be masked in records.")
        except secrets.MissingSecret as error:
            yield Problem(path, str(error))
    for path, text in texts(spec.as_written(), *CLIENT_SECRETS):
        if not secrets.REFERENCE.search(text):
            yield Problem(path, "is stored with the fleet, and its owners can read it. Write ${NAME} in its place.")
    yield from missing_extensions(spec)


def secrets_named(spec: FleetSpec) -> Iterator[tuple[Path, str]]:
    for path, text in texts(spec.as_written(), *WITH_SECRETS):
        yield from ((path, name) for name in secrets.REFERENCE.findall(text))


def missing_extensions(spec: FleetSpec) -> Iterator[Problem]:
    kinds = [
        ("tool", extensions.tool_names, "each call of it will fail"),
        ("hook", extensions.hook_names, "each call that it applies to will be denied"),
    ]
    written = spec.as_written()
    for kind, installed, effect in kinds:
        for path, name in texts(written, f"{kind}s.*.python"):
            if name not in installed():
                hint = did_you_mean(name, installed())
                yield Problem(path, f"no installed extension offers the {kind} {show(name)}, so {effect}.{hint}")
