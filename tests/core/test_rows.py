from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import ObjectDoesNotExist
from django.forms import model_to_dict

from apps.core import rows
from apps.runs.models import Run, Step


@pytest.fixture
def run(crew, outside):
    crew.apply({"a": outside.role("a")})
    return crew.start("a", "100% 'quoted' %s")


def test_an_inserted_row_reads_back_the_same(run):
    step = rows.insert(Step(run=run, turn=0, kind=Step.Kind.PROMPT, content=[{"z": 1, "a": "ü"}]))
    assert model_to_dict(Step.objects.get(pk=step.pk)) == model_to_dict(step)
    assert model_to_dict(Run.objects.get()) == model_to_dict(run)


def test_an_update_writes_the_named_fields_alone(run):
    changes = {"cost": Decimal("0.000000123"), "time_left": timedelta(seconds=1.5), "reply_to": {"a": [1]}}
    for _ in range(4):  # so that PostgreSQL has prepared it
        for name, value in (changes | {"output": "unsaved"}).items():
            setattr(run, name, value)
        rows.update(run, *changes)
    assert Run.objects.values("output", *changes).get() == changes | {"output": ""}


def test_updating_a_deleted_row_is_an_error(run):
    Run.objects.all().delete()
    with pytest.raises(ObjectDoesNotExist):
        rows.update(run, "output")
