"""What a page shows without writing it: icons, struck-out prices and merged cells."""

import pytest

from apps.web.pages import PageReader
from tests.support.reading import fetch_page, reason


def svg(*paths):
    return "<svg viewBox='0 0 24 24'>" + "".join(f'<path d="{path}"/>' for path in paths) + "</svg>"


CIRCLE = "M12 2a10 10 0 1 0 0 20a10 10 0 1 0 0-20z"
SOLID_TICK = "M9 16l-4-4-1.5 1.5L9 19 21 7l-1.5-1.5z"
SOLID_CROSS = "M19 6.5L17.5 5 12 10.5 6.5 5 5 6.5 10.5 12 5 17.5 6.5 19 12 13.5 17.5 19 19 17.5 13.5 12z"


@pytest.mark.parametrize(
    ("tick", "cross"),
    [
        ('<i class="bi bi-check-lg text-primary"></i>', '<i class="bi bi-x"></i>'),
        ('<i class="fa-solid fa-circle-check"></i>', '<i class="fas fa-times-circle"></i>'),
        ('<span class="icon icon--yes"></span>', '<span class="feature_not-included"></span>'),
        ('<img src="/i/check.3fa9.svg?v=2" alt="">', '<img src="/i/x-red.png">'),
        ('<svg><use href="/sprite.svg#icon-tick"/></svg>', '<svg data-testid="CloseIcon"></svg>'),
        (svg("M5 13l4 4L19 7"), svg("M6 18L18 6M6 6l12 12")),
        (svg("m20 6-11 11-5-5"), svg("M18 6 6 18", "m6 6 12 12")),
        ('<svg><polyline points="20 6 9 17 4 12"/></svg>', svg("M4 4L20 20", "M20 4L4 20")),
        (svg(SOLID_TICK), svg(SOLID_CROSS)),
        (svg(CIRCLE + "M8 12l3 3 5-6"), svg(CIRCLE, "M9 9l6 6m0-6l-6 6")),
        ("<input type=checkbox checked disabled>", "<input type=checkbox disabled>"),
    ],
    ids=range(11),
)
def test_ticks_and_crosses_are_read_wherever_they_stand(site, tick, cross):
    html = f"""<ul><li>{tick} SSO<li><div>{cross}</div><div>Audit log</div></ul>
    <table><tr><td>Backups<td>{cross}<td>{tick}</table>
    <div class="row"><div>Exports</div><div>{tick}</div><div>{cross}</div></div>"""
    assert fetch_page(site.serve("/", html)).lines == ["✓ SSO", "✗ Audit log", "Backups | ✗ | ✓", "Exports | ✓ | ✗"]


@pytest.mark.parametrize(
    "decoration",
    [
        '<span class="divide-x space-x-3 no-wrap"></span>',
        '<i class="bi bi-star-fill"></i>',
        '<img src="/team/checkout.png" alt="Our team at the checkout, saying yes">',
        svg("M12 5v14M5 12h14"),
        svg("M6 9l6 6 6-6"),
        svg("M0 0 nonsense"),
        f"<button>{svg('M6 18L18 6M6 6l12 12')}</button>",
    ],
    ids=range(7),
)
def test_other_pictures_say_nothing(site, decoration):
    assert fetch_page(site.serve("/", f"<p>{decoration} Plans")).text == "Plans"


def test_an_icon_without_a_name_still_shows_when_it_is_swapped(site):
    lock, star = (svg(path) for path in ("M4 10h16v10H4z", "M12 2l3 7h7l-6 5 2 8-6-4-6 4 2-8-6-5h7z"))
    rows = "".join(f"<tr><td>SSO<td>{icon}" for icon in (lock, lock, star))
    first, second, third = fetch_page(site.serve("/", f"<table>{rows}</table>")).lines
    assert first == second != third


@pytest.mark.parametrize(
    "html",
    [
        '<p><span style="text-decoration: line-through">$99</span> $79',
        '<p><span class="text-gray line-through">$99</span> <span class="hover:line-through">$79</span>',
        "<style>@media screen { .was, .x { text-decoration: line-through } }</style><p><b class=was>$99</b> $79",
        '<div class="old-price">$99</div><div>$79</div>',
    ],
    ids=range(4),
)
def test_a_struck_out_price_is_marked(site, html):
    assert fetch_page(site.serve("/", html)).text.split() == ["~~$99~~", "$79"]


def test_merged_cells_stand_under_each_of_their_headings(site):
    html = """<table><tr><th rowspan=2>Feature<th colspan=2>Paid<th rowspan=2>Free<tr><th>Pro<th>Team
    <tr><th colspan=999>Help<tr><td>Support<td colspan=" 2">Phone<td rowspan=2>None<tr><td>Training<td>1 h<td>8 h
    <tr><td colspan=x>Price<td>9<td>19<td>0</table>"""
    assert fetch_page(site.serve("/", html)).lines == [
        "Feature | Paid | Paid | Free",
        "Feature | Pro | Team | Free",
        "Help",
        "Support | Phone | Phone | None",
        "Training | 1 h | 8 h | None",
        "Price | 9 | 19 | 0",
    ]


NARROWED = (
    "<h1>Acme</h1><main><div class=plan>Pro $49 <i class=ad>Offer</i><div class=plan>Yearly</div></div></main><p>Foot"
)


@pytest.mark.parametrize(
    ("selection", "text"),
    [
        ({"select": ".plan"}, "Pro $49 Offer\nYearly"),
        ({"select": "main, h1, h1", "ignore": (".ad", ".plan .plan", "#absent")}, "Acme\nPro $49"),
        ({"ignore": ("main", ".ad")}, "Acme\nFoot"),
    ],
)
def test_a_page_can_be_narrowed(site, selection, text):
    assert fetch_page(site.serve("/", NARROWED), **selection).text == text


def test_a_selector_that_finds_nothing_is_an_error(site):
    assert reason(site.serve("/", NARROWED), select="#prices") == "no text in “#prices”"


def test_a_proposed_part_stays_the_same_part_when_others_are_added(site):
    page = '<section><h2>About</h2><p>We make things.</section><section><h2>Our "plans"</h2><p>Pro is $49.</section>'
    _, prices = PageReader().read(site.serve("/", page), propose_parts=True).parts
    url = site.serve("/", f"<section><h2>Webinar</h2><p>On Friday.</section>{page}")
    assert (prices.has_prices, fetch_page(url, select=prices.selector).lines) == (True, ['Our "plans"', "Pro is $49."])
