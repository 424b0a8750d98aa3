import asyncio
import gzip
import itertools
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from apps.web.http import HttpFailure, async_transport, request
from apps.web.network import is_public
from tests.support.website import Website


@pytest.fixture
def site():
    with Website() as site:
        yield site


def failure(*args, **kwargs):
    with pytest.raises(HttpFailure) as raised:
        request(*args, **kwargs)
    return raised.value


def test_sends_json_and_adds_params_to_the_query(site):
    url = site.serve("/orders", "Grüße", status=201, headers={"X-Order": "7"})
    response = request("post", f"{url}?key=1", params={"q": "a&b"}, json={"amount": 9})
    assert (response.status, response.ok, response.text, response.headers["x-order"]) == (201, True, "Grüße", "7")
    assert (site.visits[0].path, json.loads(site.visits[0].body)) == ("/orders?key=1&q=a%26b", {"amount": 9})


def test_an_error_status_is_an_answer(site):
    response = request("GET", site.serve("/", "busy", status=503))
    assert (response.status, response.ok, response.body) == (503, False, b"busy")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "pricing",
        "ftp://127.0.0.1/",
        "file:///none",
        "http://",
        "http://[",
        "http://127.0.0.1:99999/",
        "http://a\nb/",
    ],
)
def test_only_web_addresses_are_accepted(url):
    assert failure("GET", url).kind == "bad_url"


@pytest.mark.parametrize("headers", [{"X-Key": "secret\r\nX-Admin: 1"}, {"X-Key: secret\r\nX": "1"}, {"X": "secret\0"}])
def test_a_header_cannot_smuggle_another(site, headers):
    error = failure("GET", site.serve("/"), headers=headers)
    assert (error.kind, "secret" in str(error), site.visits) == ("bad_url", False, [])


def test_a_closed_port_is_unreachable_and_the_reason_keeps_the_query_secret():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        error = failure("GET", f"http://127.0.0.1:{reserved.getsockname()[1]}/?key=secret")
    assert (error.kind, str(error)) == ("unreachable", "could not connect")


@pytest.mark.parametrize(
    "wire",
    [
        b"",
        b"nonsense\r\n\r\n",
        b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
        b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain",
    ],
)
def test_a_broken_answer_is_a_failure_and_is_not_retried(site, wire):
    assert failure("POST", site.serve_raw("/", lambda: [wire])).kind == "unreachable"
    assert len(site.visits) == 1


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_a_trickle_times_out(site, start):
    def trickle():
        yield start
        while True:
            time.sleep(0.02)
            yield b"a"

    assert failure("GET", site.serve_raw("/", trickle), timeout=0.2).kind == "timeout"


def test_a_slow_resolver_times_out(site, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: released.wait())
    assert failure("GET", site.url, timeout=0.05).kind == "timeout"
    released.set()


def test_the_size_cap_is_exact_and_stops_an_endless_body(site):
    assert len(request("GET", site.serve("/", "a" * 100), max_bytes=100).body) == 100
    assert failure("GET", site.url, max_bytes=99).kind == "too_large"
    endless = site.serve_raw("/", lambda: itertools.chain([b"HTTP/1.0 200 OK\r\n\r\n"], itertools.repeat(b"a" * 65536)))
    assert str(failure("GET", endless)) == "larger than 5 MB"


def test_the_size_cap_counts_unpacked_bytes(site):
    url = site.serve("/", gzip.compress(b"a" * 100_000), headers={"Content-Encoding": "gzip"})
    assert failure("GET", url, max_bytes=10_000).kind == "too_large"
    assert request("GET", url).body == b"a" * 100_000


def test_headers_follow_a_redirect_only_within_the_origin(site):
    with Website() as other:
        site.redirect("/second", other.redirect("/away", site.serve("/back", "done")))
        url = site.redirect("/first", "/second").replace("//", "//user:password@")
        response = request("GET", url, headers={"X-Key": "secret", "Cookie": "a=b"})
    assert (response.url, response.text) == (f"{site.url}/back", "done")
    assert [visit.headers["X-Key"] for visit in site.visits] == ["secret", "secret", None]
    assert site.visits[0].headers["Authorization"].startswith("Basic ")
    assert not {"X-Key", "Cookie", "Authorization"} & set(other.visits[0].headers)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_post_is_never_redirected(site, status):
    assert request("POST", site.redirect("/pay", "/again", status=status), content=b"1").status == status
    assert len(site.visits) == 1


def test_redirects_end(site):
    assert failure("GET", site.redirect("/", "/")).kind == "too_many_redirects"
    assert failure("GET", site.redirect("/", f"ftp://127.0.0.1:{site.port}/")).kind == "bad_url"


def test_cookies_last_for_one_call(site):
    request("GET", site.redirect("/", site.serve("/page"), headers={"Set-Cookie": "seen=1"}))
    request("GET", f"{site.url}/page")
    assert [visit.headers["Cookie"] for visit in site.visits] == [None, "seen=1", None]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "127.1", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_in_every_spelling(site, settings, host):
    settings.FLEETDASH_PRIVATE_HOSTS = []
    assert failure("GET", f"http://{host}:{site.port}/").kind == "private_address"
    assert site.visits == []


@pytest.mark.parametrize("listed", ["127.0.0.1:8080", "http://127.0.0.1/"])
def test_a_host_listed_with_its_port_or_scheme_is_refused_with_the_reason(site, settings, listed):
    settings.FLEETDASH_PRIVATE_HOSTS = [listed]
    assert "the host alone" in str(failure("GET", site.url))


def test_a_redirect_is_checked_like_the_first_address(site, settings):
    url = site.redirect("/", f"http://localhost:{site.port}/inside")
    assert failure("GET", url).kind == "private_address"
    assert [visit.path for visit in site.visits] == ["/"]
    settings.FLEETDASH_PRIVATE_HOSTS = ["127.0.0.1", "localhost"]
    assert request("GET", url).status == 404


def test_a_proxy_in_the_environment_is_not_used(site, monkeypatch):
    with Website() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert failure("GET", f"http://localhost:{site.port}/").kind == "private_address"
        assert request("GET", site.serve("/")).ok
    assert proxy.visits == []


def test_threads_get_their_own_answers(site):
    urls = [site.serve(f"/{number}", str(number)) for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda url: int(request("GET", url).text), urls)) == list(range(20))


def test_the_async_transport_has_the_same_rule(site):
    async def get(url):
        async with httpx2.AsyncClient(transport=async_transport(), follow_redirects=True) as client:
            return (await client.get(url)).text

    assert asyncio.run(get(site.serve("/", "hello"))) == "hello"
    with pytest.raises(HttpFailure, match="private address"):
        asyncio.run(get(site.redirect("/", f"http://localhost:{site.port}/inside")))


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "10.1.2.3", "100.64.0.1", "127.9.9.9", "169.254.1.1", "172.16.0.1", "192.0.0.100", "192.168.1.1"),
        *("224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fec0::1", "fd00::1", "ff0e::1", "::10.0.0.1"),
        *("::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001:db8::1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34", "64:ff9b::93.184.216.34"])
def test_addresses_that_are_public(address):
    assert is_public(address)
