"""A real Chromium, with nothing to reach but this test's own servers."""

import shutil

import pytest

from tests.support.reading import fetch_page, reason
from tests.support.website import Website

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Rendering needs `chromium` on the PATH.")


def shell(script):
    return f'<link rel=stylesheet href=/app.css><div id="root">Loading…</div><script type=module>{script}</script>'


def test_a_shell_is_rendered_unasked_and_each_request_passes_the_address_rule(site):
    site.serve("/app.css", ".gone { display: none } .was { text-decoration: line-through }", content_type="text/css")
    site.redirect("/api", site.serve("/prices", '{"pro": 59}', content_type="application/json"))
    with Website() as private:
        forbidden = f"localhost:{private.port}"  # only 127.0.0.1 is among the private hosts
        site.redirect("/bounce", f"http://{forbidden}/redirected")
        script = f"""
        await Promise.allSettled([fetch("http://{forbidden}/fetched"), fetch("/bounce"), import("http://{forbidden}/a.js")]);
        new WebSocket("ws://{forbidden}/socket");
        new WebSocket("ws://127.0.0.1:{private.port}/socket");
        new Worker(URL.createObjectURL(new Blob(['fetch("http://{forbidden}/worker")'])));
        navigator.sendBeacon("http://{forbidden}/beacon");
        const {{ pro }} = await (await fetch("/api")).json();
        root.innerHTML = `<h1>Plans</h1><p class=gone>Old<p><b class=was>$69</b> $${{pro}}</p><a-note></a-note>
          <img src="http://{forbidden}/image"><iframe src="http://{forbidden}/frame"></iframe>`;
        root.querySelector("a-note").attachShadow({{ mode: "open" }}).innerHTML = "<p>Größe zählt</p>";"""
        page = fetch_page(site.serve("/", shell(script), content_type="text/html; charset=utf-8"), timeout=60)
    assert (page.lines, page.rendered) == (["Plans", "~~$69~~ $59", "Größe zählt"], True)
    assert private.visits == []


def test_an_app_whose_data_fails_is_an_error(site):
    site.serve("/app.css", "", content_type="text/css")
    site.serve("/api", status=500)
    url = site.serve("/", shell('await fetch("/api"); root.textContent = "Etwas ging schief"'))
    assert reason(url, timeout=60) == "JavaScript shell whose code or data could not be loaded: HTTP 500"


def test_a_script_that_never_ends_is_stopped(site):
    assert reason(site.serve("/", "<p>Pro is $49<script>while (true);</script>"), render=True, timeout=4) == "timed out"
