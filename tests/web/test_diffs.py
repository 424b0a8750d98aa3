import re

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.web.diffs import diff


def changes(before, after):
    return [line for line in diff("\n".join(before), "\n".join(after)).splitlines() if line[0] in "+-"]


def test_a_change_comes_with_two_lines_of_context():
    before = "a\nb\nPro\nMonthly\n$49\nc\nd\ne"
    assert diff(before, before.replace("49", "59")) == "@@ -3,5 +3,5 @@\n Pro\n Monthly\n-$49\n+$59\n c\n d"


def test_no_change_is_empty():
    assert diff("a\nb", "a\r\nb\n") == diff("", "") == ""


def test_a_long_page_shows_only_what_changed():
    before = [line for number in range(20_000) for line in (f"Product {number}", "In stock")]
    after = ["Sale", *before[:20_001], "Sold out", *before[20_002:-4], *before[-2:]]
    assert changes(before, after) == ["+Sale", "-In stock", "+Sold out", "-In stock", "-Product 19998"]


def test_a_long_page_of_repeated_lines_shows_only_what_changed():
    repeated = ["Yes", "No"] * 20_000
    assert changes(["Monday", *repeated, "$49"], ["Friday", *repeated, "$59"]) == ["-Monday", "+Friday", "-$49", "+$59"]


pages = st.integers(0, 150).flatmap(lambda size: st.lists(st.integers(0, size).map(str), min_size=size, max_size=size))


@settings(deadline=None, database=None, max_examples=60)
@given(pages, pages)
def test_applying_the_diff_gives_the_new_page(before, after):
    rebuilt, position = [], 0
    for line in diff("\n".join(before), "\n".join(after)).splitlines():
        if header := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(header[1]) - (header[2] != "0")
            rebuilt += before[position:start]
            position = start
            continue
        if line[0] != "+":
            assert before[position] == line[1:]
            position += 1
        if line[0] != "-":
            rebuilt.append(line[1:])
    assert rebuilt + before[position:] == after
