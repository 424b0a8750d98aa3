import pytest

from apps.diagnosis.explain import explain_outcome
from tests.support.elsewhere import OBSERVED

ROLES = dict.fromkeys(["researcher", "analyst", "writer"], OBSERVED)
ROLES["writer"] = OBSERVED | {"evals": [{"name": "not blank", "check": "size(output.trim()) > 10"}]}


@pytest.fixture
def declare(crew):
    def apply(roles=ROLES, **keys):
        return crew.apply(roles, **{"outcomes": {"briefing": {"role": "writer"}}} | keys)

    return apply


@pytest.fixture
def why(crew):
    return lambda: explain_outcome(crew.fleet, "briefing")


def first_cause(diagnosis):
    return next(((cause.role, cause.code) for cause in diagnosis.causes), None)
