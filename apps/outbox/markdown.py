import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

_SLACK_LINK = re.compile(r"<((?:https?://|mailto:)[^\s<>|]+)\|([^<>\n]*)>", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*\[\]<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


@cache
def parser() -> "MarkdownIt":
    """For text that a model wrote: HTML stays text, no image is loaded, and a list of sources stays visible."""
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
    markdown.inline.ruler.before("autolink", "slack_link", _slack_link)
    return markdown


def _slack_link(state: "StateInline", silent: bool) -> bool:
    """A model that knows it writes for Slack spells a link `<https://example.com|text>`."""
    match = _SLACK_LINK.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        url, label = (part.replace("&amp;", "&") for part in match.groups())
        state.push("link_open", "a", 1).attrSet("href", state.md.normalizeLink(url))
        state.push("text", "", 0).content = label or url
        state.push("link_close", "a", -1)
    state.pos = match.end()
    return True


def escape(text: str) -> str:
    """A diagnosis quotes pages, tools and models. None of that may become a link with words of its own."""
    return _MARKUP.sub(r"\\\g<0>", text)
