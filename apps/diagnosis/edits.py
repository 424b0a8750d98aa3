"""How a role differs between two of its versions."""

from collections.abc import Iterator
from dataclasses import dataclass

from apps.diagnosis.lineage import Lineage
from apps.diagnosis.nodes import Node
from apps.evals import drops
from apps.evals.models import Grade
from apps.fleets.models import RoleVersion
from apps.runs.models import Run

_WITHOUT_EFFECT_ON_A_RUN = {"description", "deliver", "evals", "triggers"}


@dataclass(frozen=True)
class Edit:
    node: Node
    before: RoleVersion

    @property
    def after(self) -> RoleVersion:
        return self.node.run.role_version

    @property
    def fields(self) -> list[str]:
        old, new = self.before.definition, self.after.definition
        return [name for name in old | new if old.get(name) != new.get(name) and name not in _WITHOUT_EFFECT_ON_A_RUN]

    def last_version(self) -> RoleVersion:
        """The newest version that changed what the role does. A later one may only have changed its description."""
        if self.after.number <= self.before.number + 1:
            return self.after
        between = self.after.role.versions.filter(number__gt=self.before.number, number__lte=self.after.number)
        versions = list(between.order_by("-number"))
        older = [*versions[1:], self.before]
        changed = (
            version
            for version, earlier in zip(versions, older, strict=True)
            if any(version.definition.get(name) != earlier.definition.get(name) for name in self.fields)
        )
        return next(changed, self.after)


def since_last_good(lineage: Lineage) -> list[Edit]:
    if all(_was_never_edited(node.run) for node in lineage.nodes):  # the search for a good run is costly
        return []
    good = {node.role: node.run.role_version for node in lineage.last_good.nodes} if lineage.last_good else {}
    newest = {node.role: node for node in lineage.nodes if node.role in good and node.run.started_at}
    return [edit for role, node in newest.items() if (edit := Edit(node, good[role])).fields]


def _was_never_edited(run: Run) -> bool:
    return run.role_version.number == 1 and run.role_version_id == run.role.current_id


def that_lowered_a_score(lineage: Lineage) -> Iterator[tuple[Edit, str]]:
    """Each with its scores in a sentence. A drop that may be chance counts only for a run that failed an eval."""
    for node in {node.role: node for node in lineage.nodes}.values():
        run = node.run
        if run.role_version_id != run.role.current_id or run.role_version.number < 2 or not run.role_version.spec.evals:
            continue
        drop = drops.drop_after_edit(run.role)
        if drop is None or not (edit := Edit(node, drop.before_version)).fields:
            continue
        if drop.is_clear or run.grades.filter(status=Grade.Status.FAILED).exists():
            yield edit, drop.sentence
