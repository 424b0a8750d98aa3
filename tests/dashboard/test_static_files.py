import gzip

from django.conf import settings
from django.templatetags.static import static

SCRIPT = (settings.RESOURCES / "static/js/trace.js").read_bytes()


def fetch(client, address, **headers):
    response = client.get(address, headers=headers)
    return response, b"".join(response.streaming_content)


def test_a_file_is_compressed_and_kept_under_the_address_that_pages_give(db, client):
    response, body = fetch(client, static("js/trace.js"), accept_encoding="gzip, br")
    assert (response["Content-Encoding"], response["Vary"]) == ("gzip", "Accept-Encoding")
    assert gzip.decompress(body) == SCRIPT
    assert "immutable" in response["Cache-Control"]


def test_any_other_address_is_kept_for_a_minute(db, client):
    for address in ("/static/js/trace.js", "/static/js/trace.js?v=of-another-release"):
        response, body = fetch(client, address)
        assert (response["Cache-Control"], body) == ("max-age=60, public", SCRIPT)


def test_a_part_of_a_file_is_not_compressed(db, client):
    response, body = fetch(client, static("js/trace.js"), accept_encoding="gzip", range="bytes=0-499")
    assert (response.status_code, body) == (206, SCRIPT[:500])


def test_a_compressed_file_that_the_browser_has_is_not_sent_again(db, client):
    first, _ = fetch(client, "/static/js/trace.js", accept_encoding="gzip")
    again, _ = fetch(client, "/static/js/trace.js", accept_encoding="gzip", if_none_match=first["ETag"])
    assert again.status_code == 304
