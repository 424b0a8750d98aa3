import pytest
from django.conf import settings

from apps.fleets.problems import InvalidDefinition
from apps.fleets.validation import parse_file

EXAMPLES = settings.RESOURCES / "examples"


@pytest.mark.parametrize("name", ["competitor-watchlist", "support", "research", "leads", "supplier-news"])
def test_an_example_is_a_valid_template_that_names_no_person_and_no_local_address(name):
    text = (EXAMPLES / f"{name}.yaml").read_text()
    spec = parse_file(text)
    assert spec.fleet == name
    assert spec.owner is None
    assert "127.0.0.1" not in text


def test_an_evals_name_may_be_words_but_not_blank():
    text = (EXAMPLES / "competitor-watchlist.yaml").read_text()
    assert parse_file(text).roles["competitive-briefing-writer"].evals[0].name == "too long"
    with pytest.raises(InvalidDefinition, match=r"evals\[0\].name"):
        parse_file(text.replace("name: too long", 'name: " "'))
