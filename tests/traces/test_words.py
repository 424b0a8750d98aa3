from hypothesis import given
from hypothesis import strategies as st

from apps.traces.words import words


@given(st.text(st.characters(codec="ascii"), max_size=30), st.integers(1, 80))
def test_ascii_text_splits_as_any_other_does(text, length):
    text += "x" * length
    assert words(f"{text} é").keys() - {"é"} == words(text).keys() - {"é"}


def test_escapes_are_read_at_any_depth():
    assert list(words(r"a\\\\nb Pr\\u00fcfung c\d")) == ["a", "b", "prüfung", "c", "d"]
