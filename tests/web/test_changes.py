import json

import pytest

from apps.web.content import Page
from apps.web.pages import PageReader
from tests.support.documents import pdf, rss
from tests.support.reading import fetch_page


@pytest.fixture
def diff(site):
    def diff(before, after, content_type="text/html"):
        if not isinstance(before, Page):
            before = fetch_page(site.serve("/", before, content_type=content_type))
        page = fetch_page(site.serve("/", after, content_type=content_type), before)
        return PageReader().changes(before, page, first_characters=60_000)

    return diff


def signed(diff):
    return [line for line in diff.splitlines() if line[0] in "+-"]


def items(*names):
    return "<ul>" + "".join(f"<li>{name}" for name in names) + "</ul>"


def card(title, *features):
    return f"<div class=card><div class=name>{title}</div>{items(*features)}</div>"


def test_a_change_is_shown_under_its_headings(diff):
    page = "<h1>Plans</h1><h2>Free</h2><p>$0</p><h2>Pro</h2><p>Monthly<p>$%d<p>a<p>b<p>c"
    assert diff(page % 49, page % 59) == "@@ Plans > Pro @@\n Pro\n Monthly\n-$49\n+$59\n a\n b"


def test_a_changed_row_is_shown_with_its_tables_header(diff):
    rows = "".join(f"<tr><td>Feature {n}<td>no<td>yes" for n in range(9))
    page = f"<table><tr><th>What<th>Free<th>Pro{rows}<tr><td>Seats<td>1<td>%d</table>"
    assert diff(page % 5, page % 9).startswith("@@ What | Free | Pro @@\n")


def article(name):
    return f"<article><h2>{name}</h2><p>All about {name}.</p><a href=/>Read more</a></article>"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"<h1>Jobs</h1>{items(*'abc')}", f"<h1>Jobs</h1>{items(*'cab')}"),
        ("<p>a<p>b<p>c", "<p>b<p>c<p>a"),
        (
            f"<h1>Jobs</h1><div>{items(*'abc')}{items(*'def')}</div>",
            f"<h1>Jobs</h1><div>{items(*'aec')}{items(*'dbf')}</div>",
        ),
        (
            f"<h1>Blog</h1>{article('A')}{article('B')}<p>The end",
            f"<h1>Blog</h1>{article('B')}{article('A')}<p>The end",
        ),
        (card("Free", *"ab") + card("Pro", *"cd"), card("Pro", *"dc") + card("Free", *"ab")),
        ("<table><tr><td>a<td>1<tr><td>b<td>2<tr><td>c<td>3", "<table><tr><td>c<td>3<tr><td>a<td>1<tr><td>b<td>2"),
    ],
    ids=range(6),
)
def test_lines_that_only_changed_places_are_no_change(diff, before, after):
    assert diff(before, after) == ""


@pytest.mark.parametrize(
    "plan",
    [
        lambda title, *features: f"<h2>{title}</h2>{items(*features)}",
        lambda title, *features: f"<header><h2>{title}</h2><p>For you</p></header>{items(*features)}",
        lambda title, *features: f"<h2>{title}</h2>" + "".join(f"<h3>{name}</h3>" for name in features),
        card,
    ],
    ids=range(4),
)
def test_a_line_that_moves_to_another_heading_is_a_change(diff, plan):
    moved = diff(plan("Free", "Mail") + plan("Pro", "SSO", "Logs"), plan("Free", "Mail", "SSO") + plan("Pro", "Logs"))
    assert sorted(signed(moved)) == ["+SSO", "-SSO"]


def test_values_that_swap_their_terms_are_a_change(diff):
    page = "<dl><dt>Projects<dd>%s<dt>Seats<dd>%s</dl>"
    assert sorted(signed(diff(page % (5, "Any"), page % ("Any", 5)))) == ["+5", "+Any", "-5", "-Any"]


def test_a_badge_belongs_to_the_heading_below_it(diff):
    page, badge = "<div><h3>Free</h3>$0</div><div>%s<h3>Pro</h3>$9</div><div>%s<h3>Team</h3>$19</div>", "<b>Best</b>"
    moved = diff(page % (badge, ""), page % ("", badge))
    assert "@@ Pro @@\n-Best" in moved
    assert "@@ Team @@\n+Best" in moved


def test_rewording_a_heading_changes_only_the_heading(diff):
    assert signed(diff(f"<h1>Jobs</h1>{items(*'abc')}", f"<h1>Careers</h1>{items(*'cab')}")) == ["-Jobs", "+Careers"]


def test_markdown_has_headings_too(diff):
    moved = diff("# Planned\nSSO\nLogs\n# Done\nMail", "# Planned\nLogs\n# Done\nMail\nSSO", "text/markdown")
    assert signed(moved) == ["-SSO", "+SSO"]


def test_a_change_at_the_end_of_a_very_long_line_is_all_that_is_shown(diff):
    page = "<p>" + "".join(f"Sentence {n}. " for n in range(9000)) + "Pro costs %d EUR.</p>"
    gone, new = signed(diff(page % 49, page % 59))
    assert (gone[-17:], new[-17:], len(new) < 200) == ("Pro costs 49 EUR.", "Pro costs 59 EUR.", True)


def test_a_small_change_does_not_wait_behind_a_large_one(diff):
    log = items(*(f"Entry number {n} of a very long log" for n in range(3000)))
    page = "<h2>Log</h2>%s<h2>Price</h2><p>$%d</p>"
    assert signed(diff(page % ("<p>Empty", 49), page % (log, 59)))[:2] == ["-$49", "+$59"]


def test_a_feed_is_compared_by_entry(diff):
    assert diff(rss(3, 2, 1), rss(2, 3, built="Tue, 05 Jan 2027 06:00:00 GMT"), "application/rss+xml") == ""
    assert signed(diff(rss(2, 1), rss(3, 2))) == ["+Entry: https://acme.example/3", "+Release 3", "+Small fixes."]
    edited = diff(rss(1), rss(1, body="Withdrawn."), "text/xml")
    assert edited.splitlines()[0] == "@@ Entry: https://acme.example/1 @@"
    assert signed(edited) == ["-Small fixes.", "+Withdrawn."]


def test_an_atom_feed_is_read_in_its_own_charset(site):
    atom = """<?xml version="1.0" encoding="ISO-8859-1"?><!-- made today --><feed xmlns="http://www.w3.org/2005/Atom">
    <title>Acme</title><updated>2027-01-04T06:00:00Z</updated><entry><id>tag:1</id><title>Größer</title>
    <link href="https://acme.example/1"/><content type="html">&lt;p>Now &lt;b>twice&lt;/b></content></entry></feed>"""
    page = fetch_page(site.serve("/", atom.encode("latin-1"), content_type="application/atom+xml"))
    assert page.lines == ["Feed: Acme", "Entry: tag:1", "Größer", "https://acme.example/1", "Now twice"]


def test_json_is_compared_by_value(diff):
    free, pro = {"name": "Free", "price": 0}, {"name": "Pro", "price": 49, "tags": ["ü", "b"], "tiers": [5, 9]}
    before = json.dumps({"plans": [free, pro], "v": 1})
    respelled = json.dumps({"v": 1.0, "plans": [pro | {"tags": ["b", "ü"]}, free]}, indent=4, ensure_ascii=False)
    assert diff(before, respelled, "application/json") == ""
    after = json.dumps({"plans": [free | {"price": 49}, pro | {"price": 0, "tiers": [9, 5]}], "v": 1})
    assert sorted(signed(diff(before, after, "application/json"))) == [
        *('+plans["Free"].price: 49', '+plans["Pro"].price: 0', '+plans["Pro"].tiers: [9, 5]'),
        *('-plans["Free"].price: 0', '-plans["Pro"].price: 49', '-plans["Pro"].tiers: [5, 9]'),
    ]


def test_a_pdf_is_compared_by_text(diff):
    changed = diff(pdf("Prices", "Pro costs 49 EUR"), pdf("Prices", "Pro costs 59 EUR"), "application/octet-stream")
    assert signed(changed) == ["-Pro costs 49 EUR", "+Pro costs 59 EUR"]


DRAWN = """<h1>Plans</h1><ul><li><i class="bi bi-check"></i> SSO<li>Logs</ul><p><b class=line-through>$99</b> $%d
<table><tr><th>What<th>Free<th>Pro<tr><td>Support<td colspan=2>Mail<tr><td>Backups<td><img alt=No>
<td><img src=tick.svg>"""
AS_FORMAT_1_READ_IT = "Plans\nSSO\nLogs\n$99 $79\nWhat | Free | Pro\nSupport | Mail\nBackups | No |"


def legacy(text):
    return Page("", "", text, is_legacy=True)


def test_a_baseline_of_format_1_shows_real_changes_and_no_others(diff):
    assert diff(legacy(AS_FORMAT_1_READ_IT), DRAWN % 79) == ""
    assert signed(diff(legacy(AS_FORMAT_1_READ_IT), DRAWN % 69)) == ["-$99 $79", "+$99 $69"]
    assert diff(legacy(rss(2, 1)), rss(2, 1, built="Later"), "application/rss+xml") == ""
    assert "+Release 3" in diff(legacy(rss(2, 1)), rss(3, 2, 1), "application/rss+xml")
    assert diff(legacy('{"a":1,"b":2}'), '{"b": 2, "a": 1}', "application/json") == ""


@pytest.mark.parametrize("wall", ["Acme\nLoading…", "Sign in\nForgot your password?"])
def test_a_wall_that_format_1_stored_is_no_baseline(diff, wall):
    assert diff(legacy(wall), DRAWN % 79) is None
