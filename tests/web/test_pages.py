import codecs

import pytest

from tests.support.documents import pdf, rss
from tests.support.reading import fetch_page, reason

BANNER = '<div id="cookie-banner"><p>We use cookies to improve this site.</p><button>Accept all</button></div>'


def test_a_pricing_page_reads_as_its_visitor_sees_it(site):
    url = site.serve(
        "/pricing",
        f"""<title> Acme
        pricing </title><style>p {{}}</style>{BANNER}
        <nav><a href="/">Home</a> <a href="/blog">Blog</a></nav>
        <header><h1>Plans</h1></header><script>track()</script><!-- draft -->
        <p>Pay <b>month</b>ly,
           or yearly&nbsp;&amp; save.<br>No set-up fee.</p>
        <p hidden>Old</p><p style="DISPLAY: none">Older</p><template><p>Oldest</p></template>
        <table><tr><th></th><th><h3>Pro</h3></th><th>Team</th></tr>
        <tr><td>Price</td><td><p>$49</p><p>a month</p></td><td><del>$99</del>$79<sup>50</sup></td></tr>
        <tr><td>SSO</td><td></td><td><img alt="Yes"></td></tr></table>
        <ul><li>One<li>Two</ul><pre>a = 1\nb = 2</pre><footer>Prices exclude VAT.</footer>""",
    )
    lines = [
        *("Plans", "Pay monthly, or yearly & save.", "No set-up fee."),
        *("| Pro | Team", "Price | $49 a month | ~~$99~~ $79^50", "SSO | | Yes"),
        *("One", "Two", "a = 1", "b = 2", "Prices exclude VAT."),
    ]
    page = fetch_page(url)
    assert (page.url, page.title, page.lines) == (url, "Acme pricing", lines)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Closed.", "Closed."),
        ("<nav><a href=/>Home</a><main><p>Left open</p></main>", "Left open"),
        ("<nav><p><a href=/>Home</a><p><a href=/pro>Pro $49</a></nav><p>Hi", "Pro $49\nHi"),
        ("<nav><a href=/a>Only links</a></nav>", "Only links"),
        ("<form><p>Inside a form</p></form>", "Inside a form"),
        ("<table><tr><td>Side<td><table><tr><td>Pro<td>49</table></table>", "Side\nPro | 49"),
        (f'<body class="cookie-consent"><div class="has-cookie-banner"><h1>Plans</h1>{BANNER}</div>', "Plans"),
        (f'<div class="has-cookie-banner"><p>Pro is $49</p>{BANNER}</div>', "Pro is $49"),
        ('<div class="cookie-notice">Chocolate chip, €3</div>', "Chocolate chip, €3"),
        ("<div>" * 5000 + "Deep", "Deep"),
    ],
    ids=lambda value: value[:30],
)
def test_content_is_not_lost(site, html, text):
    assert fetch_page(site.serve("/", html)).text == text


@pytest.mark.parametrize("content_type", ["text/plain", "text/markdown", "application/json", "application/rss+xml", ""])
def test_other_text_passes_as_it_is(site, content_type):
    assert fetch_page(site.serve("/", "<a>1</a>\r\n  two\r\n", content_type=content_type)).text == "<a>1</a>\n  two"


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        ("<p>„Größe“ 5 €".encode(), ""),
        ("<p>„Größe“ 5 €".encode("cp1252"), "; charset=ISO-8859-1"),
        ("<meta charset=latin1><p>„Größe“ 5 €".encode("cp1252"), ""),
        ("<meta charset=latin1><p>„Größe“ 5 €".encode(), "; charset=utf-8"),
        (codecs.BOM_UTF8 + "<p>„Größe“ 5 €".encode(), "; charset=latin1"),
        ("<p>„Größe“ 5 €".encode("utf-16"), ""),
        ("<p>„Größe“ 5 €".encode(), "; charset=made-up"),
        ("<p>„Größe“ 5 €".encode(), "; charset=hex"),
        ("<p>„Größe“ 5 €".encode(), '; charset="utf-8"'),
        ("<p>„Größe“ 5 €".encode("cp1252"), '; charset="windows-1252"'),
    ],
)
def test_the_pages_own_charset_is_used(site, body, charset):
    assert fetch_page(site.serve("/", body, content_type=f"text/html{charset}")).text == "„Größe“ 5 €"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"status": 503}, "HTTP 503"),
        ({"body": b"\x89PNG", "content_type": "image/png"}, "not a text page"),
        ({"body": b"%PDF-1.7", "content_type": ""}, "damaged, or not a PDF"),
        ({"body": pdf(""), "content_type": "application/pdf"}, "a PDF without text, such as a scan"),
        ({"body": rss(2, 1)[:-60], "content_type": "application/xml"}, "the feed is cut short"),
        ({"status": 403, "headers": {"cf-mitigated": "challenge"}}, "bot check (HTTP 403)"),
        ({"body": b"PK\x03\x04\0\0", "content_type": "application/octet-stream"}, "not a text page"),
        ({"body": "<div></div>"}, "no readable text"),
        ({"body": "<div>" * 200_000}, "too deeply nested to read"),
        ({"body": "<div/>" * 30_000}, "too deeply nested to read"),
        ({"body": "".join(f"<p><font size={n}>x</p>" for n in range(3000))}, "too complex to read"),
        ({"body": "a" * 6_000_000}, "larger than 5 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_page_says_why(site, answer, expected):
    assert reason(site.serve("/", **answer)) == expected


def test_running_out_of_time_says_so(site):
    assert reason(site.serve("/", "Late"), timeout=0) == "timed out"


@pytest.mark.parametrize(
    "html",
    [
        BANNER,
        f"<nav><a href=/>Home</a></nav>{BANNER}",
        "<p>Please accept cookies to continue.</p>",
        "<h1>Acme</h1><p>We use cookies.</p><form><input type=submit value='I agree'></form>",
        """<h1>Before you continue to Acme</h1><p>We use cookies and data to</p><ul><li>Deliver and maintain services
        <li>Measure audience engagement</ul><button>Reject all</button><button>Accept all</button>""",
        """<h1>We value your privacy</h1><p>We and our 812 partners store information on your device.</p>
        <p>You can change your mind at any time.</p><button>Agree</button>""",
        """<h2>Bevor Sie fortfahren</h2><p>Wir verwenden Cookies.</p><button>Alle akzeptieren</button>""",
        """<p>Nous utilisons des cookies pour mesurer l’audience.</p><a href=/ok>Tout accepter</a>""",
    ],
    ids=range(8),
)
def test_a_consent_wall_is_recognised(site, html):
    assert reason(site.serve("/", html)) == "consent wall"


@pytest.mark.parametrize(
    ("html", "kept"),
    [
        (f"{BANNER}<p>Sold out</p>", "Sold out"),
        ("<p>Pro: $49</p><div>We use cookies. <button>Accept</button></div>", "Pro: $49"),
        ("<div>We use cookies. <button>Accept</button></div><p>Manage more for $49</p>", "for $49"),
        (
            "<div><h2>We value your privacy</h2>We use cookies. <button>Accept</button></div><h1>Plans</h1><p>Pro: $49",
            "$49",
        ),
        (
            f"<h1>Cookie policy</h1><section id=cookies>We use cookies to keep you signed in.</section>{BANNER}",
            "signed in",
        ),
        (
            f"""<title>Why cookie walls fail</title><article class="cookie-consent"><h1>Why cookie walls fail</h1>
            <p>Sites say “Before you continue, accept all cookies”.</p><p>Most visitors leave.</p></article>{BANNER}""",
            "Most visitors leave.",
        ),
    ],
    ids=range(6),
)
def test_a_page_that_mentions_cookies_is_not_a_wall(site, html, kept):
    assert kept in fetch_page(site.serve("/", html)).text


def test_a_redirect_to_a_consent_address_is_a_wall_but_asking_for_one_is_not(site):
    consent = site.serve("/consent", "<p>Hello</p>")
    assert reason(site.redirect("/", f"{consent}?continue=/")) == "consent wall"
    assert fetch_page(consent).text == "Hello"
    assert fetch_page(site.redirect("/", site.serve("/blog/consent-matters", "Yes"))).text == "Yes"
