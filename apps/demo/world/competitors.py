"""Eight competitors' sites. Each page goes through numbered editions, and each edition changes one thing.

Three lively sites have a new edition every week, and at every further visit, so that a scan always finds something.
Five calm ones have one every few weeks. So with the lively three down and the week already scanned, there is no news.
"""

from dataclasses import dataclass
from typing import Any

from django.template.loader import render_to_string

from apps.demo.loopback import Request, Response
from apps.demo.world import news, state

CYCLE_WEEKS = 6
QUIET_WEEK = 3  # of each cycle: no calm site changes in it
POSTS_SHOWN = 4

_PLANS = (("Starter", 19, "3 seats"), ("Team", 49, "15 seats"), ("Business", 119, "50 seats"))
_PRICE_STEPS = (0, 6, 10, -4, 3, 12, -2)


@dataclass(frozen=True)
class Site:
    name: str
    page: str  # pricing, changelog, blog or home
    changes_in: tuple[int, ...] = ()  # a calm site's weeks, within the cycle
    fails_with: int = 0  # a lively site's status in an outage; 200 is a consent wall

    @property
    def path(self) -> str:
        return "/" if self.page == "home" else f"/{self.page}"


SITES = {
    "acme.example": Site("Acme", "pricing", changes_in=(1, 4)),
    "bolt.example": Site("Bolt", "pricing", fails_with=200),
    "cirrus.example": Site("Cirrus", "changelog", fails_with=503),
    "dynamo.example": Site("Dynamo", "blog", fails_with=403),
    "ember.example": Site("Ember", "home", changes_in=(1, 4)),
    "fathom.example": Site("Fathom", "pricing", changes_in=(2, 5)),
    "gable.example": Site("Gable", "changelog", changes_in=(1, 5)),
    "halo.example": Site("Halo", "blog", changes_in=(0, 5)),
}


def respond(request: Request) -> Response:
    site = SITES[request.host]
    if request.path != site.path:
        return _page("error", {"site": site, "status": 404}, 404)
    with state.change() as world:
        world.visits.setdefault(request.host, []).append(world.week)
    if world.outage and site.fails_with:
        template = "consent" if site.fails_with == 200 else "error"
        return _page(template, {"site": site, "status": site.fails_with}, site.fails_with)
    edition = _edition(site, world.week, world.visits[request.host])
    return _page(site.page, {"site": site, **_content(site, edition)})


def _edition(site: Site, this_week: int, visits: list[int]) -> int:
    if site.changes_in:
        return sum(week % CYCLE_WEEKS in site.changes_in for week in range(1, this_week + 1))
    return this_week + len(visits) - len(set(visits))


def _content(site: Site, edition: int) -> dict[str, Any]:
    variety = list(SITES.values()).index(site)  # so that no two sites say the same
    if site.page == "pricing":
        plans = [
            {"name": name, "seats": seats, "price": base + 5 * variety + _price_step(edition, position, variety)}
            for position, (name, base, seats) in enumerate(_PLANS)
        ]
        return {"plans": plans}
    if site.page == "home":
        return {"headline": news.HEADLINES[edition % len(news.HEADLINES)]}
    stories = news.RELEASES if site.page == "changelog" else news.ARTICLES
    numbers = range(edition + POSTS_SHOWN, edition, -1)
    return {"posts": [(f"{variety}.{number}", *stories[(number + 2 * variety) % len(stories)]) for number in numbers]}


def _price_step(edition: int, position: int, variety: int) -> int:
    """The plans take turns to change."""
    changes = (edition + position + variety) // len(_PLANS)
    return _PRICE_STEPS[changes % len(_PRICE_STEPS)]


def _page(template: str, context: dict[str, Any], status: int = 200) -> Response:
    return Response([render_to_string(f"demo/sites/{template}.html", context)], status)
