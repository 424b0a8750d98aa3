import pytest
from django.core.management import CommandError, call_command


@pytest.mark.parametrize("part", ["web", "worker", "scheduler"])
def test_a_single_part_says_which_services_it_needs(part):
    with pytest.raises(CommandError, match="REDIS_URL") as refusal:
        call_command(part)
    assert refusal.value.returncode == 2
