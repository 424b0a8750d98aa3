import json
import unicodedata
from urllib.parse import quote, quote_plus, urlsplit

import pytest

from apps.core.errors import Invalid
from apps.erasure import rules
from apps.erasure.needle import Needle
from apps.erasure.rules import Eraser

TEXT = 'Jürgen "Jo" O\'Weiß/😀'
MARK = "‹erased-"


def erased(text, value, rule=rules.data, names=()):
    return rule(Eraser(Needle(text, b"salt"), frozenset(names)), value)


@pytest.mark.parametrize(
    "spelling",
    [
        TEXT.upper(),
        unicodedata.normalize("NFD", TEXT),
        json.dumps(TEXT)[1:-1].replace("/", r"\/"),
        json.dumps(json.dumps(json.dumps(TEXT.upper())[1:-1])[1:-1])[1:-1],
        "".join(f"\\u{half}" for half in TEXT.encode("utf-16-be").hex(" ", 2).upper().split()),
        quote_plus(TEXT),
        quote(quote(TEXT, safe="")),
        "J&uuml;rgen&nbsp;&quot;Jo&quot; O&#x27;Wei&szlig;/&#128512;",
        TEXT.replace(" ", "\u00a0 ").replace("'", "’"),
        TEXT[:13] + "…",
    ],
)
def test_every_spelling_is_replaced_whole(spelling):
    needle = Needle(TEXT)
    assert needle.replace(f"Ask {spelling}, please.") == f"Ask {needle.mark(spelling)}, please."


@pytest.mark.parametrize(
    ("text", "stored"),
    [("STRASSE", "Straße"), ("οδυσσευς", "ΟΔΥΣΣΕΥΣ"), ("ışık ipek", "IŞIK İPEK"), ("иванов", "ИВАНОВ")],
)
def test_case_is_ignored_in_any_script(text, stored):
    assert Needle(text).is_in(stored)
    assert Needle(stored).is_in(text)


@pytest.mark.parametrize("stored", ["kim-heron@example.com", "kim.heron@example.org", "kim.h…", "kim.heron"])
def test_a_text_is_no_pattern_and_a_part_is_not_the_text(stored):
    assert not Needle("kim.heron@example.com").is_in(stored)


@pytest.mark.parametrize("text", ["", "abcd", "  ab  \n c ", "x" * 301, "erase", "a ‹erased-abcdef›"])
def test_some_texts_are_refused(text):
    with pytest.raises(Invalid):
        Needle(text)


def test_the_longest_text_of_the_costliest_letters_is_found():
    assert Needle("ệ" * 300).is_in(quote("Ệ" * 300))


def test_json_in_a_string_stays_json_and_keeps_its_layout():
    after = erased("48213", '{ "id":  48213, "48213": "a\\n48213", "price": 1.10 }')
    assert "48213" not in after
    assert after.endswith(', "price": 1.10 }')
    assert len(json.loads(after)) == 3
    assert erased("nancy", '["a\\nancy"]') == '["a\\nancy"]'
    assert MARK in erased("nancy", "OFFICE\\nancy")
    assert "Kim" not in erased('"name": "Kim"', '{"name": "Kim"}')


def test_keys_that_differed_still_differ_and_the_fleets_own_stay():
    after = erased("heron", {"Heron": 1, "heron": 2, "heron_count": 3}, names=["heron_count"])
    assert list(after.values()) == [1, 2, 3]
    assert [key for key in after if MARK not in key] == ["heron_count"]


def test_an_address_can_still_be_parsed_and_a_page_keeps_its_lines():
    assert urlsplit(erased("heron", "https://heron.example/a")).path == "/a"
    assert erased("Kim Heron", "Kim\nHeron\nnext").count("\n") == 2


def test_a_number_is_not_found_inside_a_uuid_but_a_uuid_is():
    uuid = "0b348213-1111-4222-8333-444455556666"
    assert erased("48213", f"{uuid} 48213").startswith(f"{uuid} {MARK}")
    assert uuid not in erased(uuid, f"Customer {uuid}")


@pytest.mark.parametrize("text", ["people/kim", "kim/orders"])
def test_a_memory_key_stays_in_its_namespace(text):
    assert erased(text, "people/kim/orders", rules.memory_key, ["people"]).startswith(f"people/{MARK}")
