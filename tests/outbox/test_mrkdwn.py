import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.outbox.mrkdwn import FENCE, MAX_POST_LENGTH, from_markdown, split


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**bold**, *slanted*, ~~gone~~, `a<b`", "*bold*, _slanted_, ~gone~, `a&lt;b`"),
        ("## The **news**\nOne\ntwo", "*The news*\n\nOne\ntwo"),
        ("- a\n  - b\n- c", "• a\n    • b\n• c"),
        ("3. a\n4. b", "3. a\n4. b"),
        ("59.", "59."),
        ("> said\n> twice", "> said\n> twice"),
        ("[**Acme**](https://a.example/?x=1&y=2)", "<https://a.example/?x=1&amp;y=2|Acme>"),
        ("```python\nif a < b:\n    go()\n```", "```\nif a &lt; b:\n    go()\n```"),
        ("| Plan | Price |\n|-|-|\n| R&D | **59** |", "```\nPlan  Price\nR&amp;D   59\n```"),
        ("snake_case_name costs 2 * 3", "snake_case_name costs 2 * 3"),
        ("[1]: https://a.example", "[1]: https://a.example"),
        ("<!channel> <@U1> &lt;!here&gt;", "&lt;!channel&gt; &lt;@U1&gt; &lt;!here&gt;"),
        ("[all](!channel) [you](@U1) [there](#C1)", "all (!channel) you (@U1) there (#C1)"),
        ("See <https://a.example/doc|the guide>.", "See <https://a.example/doc|the guide>."),
        ("<https://a.example/?x=1&amp;y=2|R&D>", "<https://a.example/?x=1&amp;y=2|R&amp;D>"),
        ("`<https://a.example|code>`", "`&lt;https://a.example|code&gt;`"),
        ("<!channel|all> <@U1|you> <#C1|there>", "&lt;!channel|all&gt; &lt;@U1|you&gt; &lt;#C1|there&gt;"),
        ("<https://a.example|<!here>>", "&lt;https://a.example|&lt;!here&gt;&gt;"),
        ("**one\ntwo**", "*one*\n*two*"),
        ("[x><!here](https://a.example)", "<https://a.example|x&gt;&lt;!here>"),
    ],
)
def test_markdown_becomes_slacks_format(markdown, mrkdwn):
    assert from_markdown(markdown) == mrkdwn


PIECES = ["<", ">", "!channel", "@U1", "|", "&", "&lt;", "\\", "[", "](", ")", "https://a.example", "`", "```", "*"]
PIECES += ["<https://a.example|", "**", "~~"]
PIECES += ["\n", "\n\n", " ", "- ", "> ", "# ", "\n|a|b|\n|-|-|\n|", "word " * 500, "x" * 3000, "&" * 900]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_every_post_fits_and_can_ping_nobody(text):
    for post in split(from_markdown(text)):
        assert 0 < len(post) <= MAX_POST_LENGTH
        assert "<" not in re.sub(r"<(https?://|mailto:)[^<>]+>", "", post)
        assert "&" not in re.sub("&(amp|lt|gt);", "", post)


@pytest.mark.parametrize("between", [" ", "\n", "\n\n"])
def test_splitting_keeps_every_word_and_link_whole_and_in_order(between):
    words = [f"<https://a.example/{n}|see {n}>" if n % 7 == 0 else f"word{n}" for n in range(3000)]
    posts = split(between.join(words))
    assert len(posts) > 5
    assert [word for post in posts for word in re.findall(r"<[^>]*>|\S+", post)] == words


@pytest.mark.parametrize("word", ["word", "[see it](https://a.example/a_b)"])
@pytest.mark.parametrize(("written", "marks"), [("**", "*"), ("**_", "*_"), ("~~", "~")])
def test_a_style_is_closed_and_opened_again(word, written, marks):
    posts = split(from_markdown(written + " ".join([word] * 2000) + written[::-1]))
    assert len(posts) > 2
    assert all(re.fullmatch(rf"{re.escape(marks)}[w<][^*~]+[d>]{re.escape(marks[::-1])} ?", post) for post in posts)


def test_stars_in_code_and_in_sums_are_not_taken_for_a_style():
    for text in (f"{FENCE}\n*{'word ' * 2000}end*\n{FENCE}", f"2 * {'word ' * 2000}* 3"):
        assert "".join(split(from_markdown(text))).count("*") == 2


def test_a_block_of_code_is_closed_and_opened_again():
    lines = [f"line {n}" for n in range(1500)]
    posts = split(from_markdown("\n".join([FENCE, *lines, FENCE])))
    assert all(post.startswith(FENCE) and post.endswith(FENCE) for post in posts)
    assert [line for post in posts for line in post.splitlines()[1:-1]] == lines
