from apps.core.errors import NotFound
from apps.core.text import did_you_mean, storable
from apps.fleets.models import Fleet


def fleet_named(slug: str) -> Fleet:
    """For the command line: the error names other fleets, which an API caller may not be allowed to know of."""
    if fleet := Fleet.objects.filter(slug=storable(slug)).first():
        return fleet
    hint = did_you_mean(slug, Fleet.objects.values_list("slug", flat=True))
    raise NotFound(f"There is no fleet {slug!r}.{hint}")
