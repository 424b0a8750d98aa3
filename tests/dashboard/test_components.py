from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.template import engines
from django_htmx.http import HTMX_STOP_POLLING
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from apps.core import clock
from apps.dashboard import live
from apps.dashboard.pager import paginate
from apps.runs.models import Run


def draw(source, request=None, **values):
    return engines["django"].from_string("{% load ui %}" + source).render(values, request)


def test_text_from_outside_stays_text_in_every_component(rf):
    html = draw(
        """{% live "a" %}{% card x hint=x %}{% table x %}{{ x }}{% endtable %}{% status "held" x %}
        {% stat x x of=x share=0.5 %}{% action "/a" x confirm=x note=x %}{% tab "/a" x %}{% payload x %}{% diff "" x %}
        {% notice %}{{ x }}{% endnotice %}{% empty x %}{{ x|markdown }}{% endempty %}{% endcard %}{% endlive %}""",
        rf.get("/"),
        x='"><b>bold</b>',
    )
    assert "<b>" not in html
    assert html.count("&lt;b&gt;bold") == 17
    assert '<table class="table">' in html


@pytest.mark.parametrize(
    ("source", "value", "shown"),
    [
        ("x|money", None, "price unknown"),
        ("x|money", 0, "$0.00"),
        ("x|money", Decimal("0.00004"), "&lt;$0.0001"),
        ("x|money", Decimal("0.0042"), "$0.0042"),
        ("x|money", 1234.5, "$1,234.50"),
        ("x|tokens", 9999, "9,999"),
        ("x|tokens", 999_990, "1.0M"),
        ("x|duration", 0.9999, "1.0 s"),
        ("x|duration", 59.7, "1 min"),
        ("x|duration", timedelta(hours=26), "1 d 2 h"),
        ("x|duration", None, "–"),
        ("x|percent", 0.999, "99%"),
        ("x|percent", 0.001, "&lt;1%"),
    ],
)
def test_figures(source, value, shown):
    assert draw("{{ " + source + " }}", x=value) == shown


def test_a_time_is_relative_with_the_exact_time_in_the_zone_on_hover():
    moment = datetime(2026, 3, 2, 23, 30, tzinfo=UTC)
    with clock.travel(moment + timedelta(minutes=5, seconds=1)):
        html = draw("{% when x zone %}", x=moment, zone=ZoneInfo("Asia/Tokyo"))
    assert 'title="Tue 3 Mar 2026, 08:30:00 JST">5 min ago<' in html


def test_a_run_that_succeeded_with_errors_is_not_green():
    assert 'class="status good"' in draw("{% status x %}", x=Run(status="succeeded"))
    html = draw("{% status x %}", x=Run(status="succeeded", unrecovered=3))
    assert 'class="status warn"' in html
    assert "Finished with 3 errors" in html


def test_markdown_loads_nothing_and_runs_nothing():
    text = "# Title\n![chart](https://a.example/x.png) [go](javascript:alert(1)) <img src=x> <script>x</script>"
    prose = LexborHTMLParser(draw("{{ x|markdown }}", x=text)).css_first(".prose")
    assert {node.tag for node in prose.css("*")} == {"div", "h3", "p", "a"}
    assert [link.attributes["href"] for link in prose.css("a")] == ["https://a.example/x.png"]


def test_large_text_is_cut_and_says_so():
    html = draw('{% payload x download="/all" %}', x="a" * 5_000_000)
    assert len(html) < 21_000
    assert "20,000 of 5,000,000" in html
    assert 'href="/all"' in html
    assert "100,000 of 200,000" in draw("{{ x|markdown }}", x="a" * 200_000)
    assert "first 1000 lines" in draw('{% diff "" x %}', x="line\n" * 2000)


def test_a_region_that_is_told_to_stop_asks_no_more(rf):
    request = rf.get("/", headers={"X-Live-Region": "a"})
    assert "hx-trigger" not in draw('{% live "a" stop=True %}Ended{% endlive %}', request)
    assert live.poll_response(request).status_code == HTMX_STOP_POLLING


def test_paging_gives_each_row_once_also_when_times_tie_and_rows_arrive(db, rf):
    now = clock.now()
    users = [User.objects.create_user(f"{n}@example.com", created_at=now - timedelta(days=n // 3)) for n in range(7)]
    seen, url = [], "?role=kept"
    while url:
        assert "role=kept" in url
        page = paginate(rf.get(f"/{url}"), User.objects.all(), size=2)
        seen, url = [*seen, *page], page.next_url
        User.objects.create_user(f"late-{len(seen)}@example.com")
    assert sorted(user.pk for user in seen) == [user.pk for user in users]

    page = paginate(rf.get("/", {"cursor": "cut-off\x00é"}), User.objects.all(), size=2)
    assert len(page) == 2
    assert "not valid" in draw("{% pager x %}", x=page)


def test_a_command_in_backticks_is_set_as_code_and_stays_text():
    html = (
        engines["django"].from_string("{% load ui %}{{ text|with_code }}").render({"text": "Run `up <b>`, not ` <i>."})
    )
    assert html == "Run <code>up &lt;b&gt;</code>, not ` &lt;i&gt;."
