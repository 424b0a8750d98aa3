"""The model's service failed for longer than the retries lasted, or turned the request down."""

from collections.abc import Iterator

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.runs.vocabulary import Fault


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in ended_by(lineage, Fault.MODEL_ERROR):
        yield in_run(
            Code.MODEL_ERROR,
            member.run,
            clause=f"{the(member.role)} got no usable answer from the model",
            aside=clip(member.run.error, 300),
            fix="Run it again. If it fails the same way, `fleetdash doctor --connect` tries the key.",
            remedies=retry(lineage, member.run),
        )
