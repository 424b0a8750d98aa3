import pytest

from tests.support.outside import says


@pytest.fixture
def writer(crew, outside):
    """Defines a role that answers with its input, so that a test chooses each output. Gives the role."""

    def define(*evals, edition=1, fleet=None, **keys):
        role = outside.role("writer", lambda request: says(request.text), evals=list(evals), **keys)
        role["prompt"] += f" Edition {edition}."
        return crew.apply({"writer": role}, **fleet or {}).roles.get(name="writer")

    return define
