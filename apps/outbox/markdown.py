from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


@cache
def parser() -> "MarkdownIt":
    """For text that a model wrote: HTML stays text, no image is loaded, and a list of sources stays visible."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
