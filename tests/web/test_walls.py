import pytest

from tests.support.documents import rss
from tests.support.reading import fetch_page, reason

pytestmark = pytest.mark.usefixtures("without_browser")

PROSE = "".join(f"<p>Feature {n} is part of every plan, and needs no setting up at all.</p>" for n in range(20))
PLANS = f"<h1>Plans</h1>{PROSE}"
PASSWORD = "<form><label>Email<input name=u></label><label>Password<input type=password></label></form>"
SHELL = "JavaScript shell; install fleetdash[browser] and Chromium to read it"


def in_site(content):
    links = "".join(f"<p><a href=/{n}>A page about topic number {n}</a></p>" for n in range(20))
    return f"<header><a href=/>Acme</a> <a href=/login>Sign in</a></header>{content}<footer>{links}</footer>"


WALLS = [
    ('<div id="root"></div><script src="/app.js"></script>', SHELL),
    ("<noscript>Bitte JavaScript einschalten.</noscript><div>Einen Augenblick</div><script>go()</script>", SHELL),
    ('<h1>Plans</h1><div id="app"><p>…</p></div><script>go()</script>', SHELL),
    ("<h1>acme.example</h1><p>Verifying you are human. This may take a few seconds.</p><script></script>", "bot check"),
    ("<title>Just a moment...</title><noscript>Enable JavaScript</noscript><p>Ray 8a1<script></script>", "bot check"),
    ('<h1>Ett ögonblick</h1><div class="cf-lock"></div>', "bot check"),
    (f"<h1>Logga in</h1>{PASSWORD}", "sign-in wall"),
    (f"<h1>Sign in to Acme</h1><p>Use the account that your company has given you.</p>{PASSWORD}", "sign-in wall"),
    ("<p>Please log in to continue.</p><input type=email>", "sign-in wall"),
    ("<h1>404</h1><p>Try the search.</p>", "“not found” page"),
    ("<h1>Oh no</h1><p>The page you are looking for doesn’t exist.</p>", "“not found” page"),
    ("<h1>Oops!</h1><p>We can’t seem to find the page you’re looking for.</p>", "“not found” page"),
    ("<h1>Hello</h1><p>We are down for scheduled maintenance.</p>", "maintenance page"),
    ("<h2>Seite nicht gefunden</h2>", "“not found” page"),
]


@pytest.mark.parametrize(("html", "wall"), WALLS, ids=range(len(WALLS)))
def test_a_wall_is_named_with_a_baseline_and_without(site, html, wall):
    baseline = fetch_page(site.serve("/", in_site(PLANS)))
    for answer in (html, in_site(html)):
        url = site.serve("/", answer)
        assert (reason(url), reason(url, baseline=baseline)) == (wall, wall)


@pytest.mark.parametrize(
    ("html", "wall"),
    [
        ("<h1>Sidan finns inte</h1><p>Gå till startsidan.</p>", "most of its text is gone"),
        ("<p>Back soon</p>", "most of its text is gone"),
        (f"<h1>Welcome back</h1>{PROSE.replace('Feature', 'Benefit')}{PASSWORD}", "sign-in wall"),
        (f"<h1>Plans</h1><p>Dieser Inhalt ist nur für unsere Kunden bestimmt.</p>{PASSWORD}", "sign-in wall"),
        ("<h1>Plans</h1><p>Please log in to read this.</p><input type=email>", "sign-in wall"),
        ("<h1>Plans</h1><p>Loading…</p><script>go()</script>", SHELL),
    ],
    ids=range(6),
)
def test_some_walls_show_only_beside_the_baseline(site, html, wall):
    baseline = fetch_page(site.serve("/", in_site(PLANS)))
    assert reason(site.serve("/", in_site(html)), baseline=baseline) == wall


NEWS = [
    f"{PLANS}<p>Please verify that you are human.</p><p>Page not found.</p>",
    f"{PLANS}{PASSWORD}",
    f'{PLANS}<div class="g-recaptcha"></div><div id=app></div><noscript>Needs JavaScript</noscript><script></script>',
    "<h1>Plans</h1><p>Sign in with Google is now available, and we have removed the captcha.</p>",
    "<h1>Plans</h1><p>We have no plans at the moment.</p>",
    f"<h1>Our prices</h1><p>Pro costs 49 €.</p>{PASSWORD}",
]


@pytest.mark.parametrize("html", NEWS, ids=range(len(NEWS)))
def test_news_is_no_wall(site, html):
    baseline = fetch_page(site.serve("/", PLANS if "Our prices" not in html else "<p>Pro costs 39 €.</p>"))
    url = site.serve("/", html)
    assert fetch_page(url).text == fetch_page(url, baseline).text


@pytest.mark.parametrize(
    "html",
    [
        "<h1>Status</h1><ul><li>API<li>Login<li>Loading</ul><p>Fine</p>",
        "<h1>Incident</h1><p>Sign-in fails for some people, who see a captcha or an access denied error.</p>",
        "<p>Our shop is closed until the end of March.</p><noscript>Comments need scripts.</noscript><script></script>",
        f"<header>{PASSWORD}</header><p>Sold out</p>",
        '<h1>Contact</h1><form><input type=email><div class="g-recaptcha"></div></form>',
    ],
    ids=range(5),
)
def test_a_short_page_is_no_wall_for_its_words(site, html):
    assert fetch_page(site.serve("/", html)).wall is None


def test_a_redirect_to_sign_in_or_home_is_a_wall(site):
    baseline = fetch_page(site.serve("/plans", PLANS))
    site.serve("/login", f"<h1>Hello</h1>{PROSE}{PASSWORD}")
    assert reason(site.redirect("/plans", "/login?next=/plans")) == "sign-in wall"
    site.serve("/", f"<h1>Acme</h1>{PROSE.replace('Feature', 'Benefit')}")
    assert reason(site.redirect("/plans", "/"), baseline=baseline) == "“not found” page"
    assert fetch_page(site.redirect("/plans", site.serve("/pricing", PLANS)), baseline).text == baseline.text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (rss(2, 1), rss()),
        (rss(2, 1), "Upstream error"),
        ('{"plans": [{"name": "Pro"}]}', '{"plans": [{"na'),
        ('{"plans": [{"name": "Pro"}]}', '{"error": "Slow down"}'),
    ],
    ids=range(4),
)
def test_a_feed_or_json_that_has_become_something_else_is_a_wall(site, before, after):
    baseline = fetch_page(site.serve("/", before, content_type="text/plain"))
    assert reason(site.serve("/", after, content_type="text/plain"), baseline=baseline) == "most of its text is gone"


def test_asking_for_rendering_without_the_extra_says_how_to_get_it(site):
    assert "install fleetdash[browser]" in reason(site.serve("/", PLANS), render=True)
