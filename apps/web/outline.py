"""The lines of a page, and which heading each stands under."""

from dataclasses import dataclass

from apps.web.content import NO_PARENT

_CARD_LINES = 40
_CARD_TITLE_CHARACTERS = 60


@dataclass(eq=False, slots=True)
class Block:
    """One line of text."""

    text: str
    heading_level: int = 0
    element: str = ""  # the tag and the classes that drew it
    is_menu: bool = False
    is_marks: bool = False  # nothing but ticks and crosses
    is_chrome: bool = False  # in the site's header or footer
    prose_words: int = 0  # outside links, buttons and labels
    parent: "Block | None" = None
    has_children: bool = False

    def adopt(self, child: "Block") -> None:
        child.parent, self.has_children = self, True


def arrange(blocks: list[Block], tag: str) -> None:
    """Gives parents to the lines of an element that has just ended. Its inner elements have had their turn."""
    loose = [block for block in blocks if block.parent is None]
    if any(block.heading_level for block in loose):
        _put_under_headings(loose)
        if tag != "body" and len(blocks) <= _CARD_LINES:
            _put_badges_under_their_heading([block for block in loose if block.parent is None])
    elif tag == "dl":
        _put_under_terms(loose)
    elif len(loose) > 1 and (tag == "table" or (len(blocks) <= _CARD_LINES and _is_card(*loose[:2], tag=tag))):
        for block in loose[1:]:
            loose[0].adopt(block)


def _put_under_headings(loose: list[Block]) -> None:
    headings: list[Block] = []
    previous = None
    for block in loose:
        while block.heading_level and headings and headings[-1].heading_level >= block.heading_level:
            headings.pop()
        if headings:
            headings[-1].adopt(block)
        # What follows a row of cards belongs to none of them, or it would move whenever they change places.
        if block.heading_level and not (previous and _are_cards(previous, block)):
            headings.append(block)
        previous = block


def _put_badges_under_their_heading(loose: list[Block]) -> None:
    """A line such as "Most popular" stands above the heading of its card."""
    *badges, heading = loose
    if heading.heading_level and not any(badge.heading_level or badge.has_children for badge in badges):
        for badge in badges:
            heading.adopt(badge)


def _put_under_terms(loose: list[Block]) -> None:
    term = None
    for block in loose:
        if block.element.startswith("dt.") or block.has_children:
            term = block
        elif term:
            term.adopt(block)


def _are_cards(left: Block, right: Block) -> bool:
    return left.heading_level == right.heading_level and left.has_children and right.has_children


def _is_card(first: Block, second: Block, *, tag: str) -> bool:
    """Many pages only style a title to look like a heading, such as the name on a plan's card."""
    if tag in ("body", "main", "ul", "ol") or (first.element.startswith("li.") and tag != "li"):
        return False
    is_title = first.element != second.element and len(first.text) <= _CARD_TITLE_CHARACTERS
    return is_title and not _are_cards(first, second)


def with_marks_joined(blocks: list[Block]) -> list[Block]:
    """A tick or a cross on a line of its own joins the words that it stands beside."""
    marks_come_first = blocks[0].is_marks
    joined: list[Block] = []
    for block in blocks:
        if joined and marks_come_first and joined[-1].is_marks:
            block.text = f"{joined.pop().text} {block.text}"
        elif joined and not marks_come_first and block.is_marks:
            joined[-1].text += f" | {block.text}"
            continue
        joined.append(block)
    return joined


def parents_of(blocks: list[Block]) -> list[int]:
    """Each line's parent as a place in this list. One that was left out gives way to its own parent."""
    places = {block: place for place, block in enumerate(blocks)}
    parents = []
    for block in blocks:
        parent = block.parent
        while parent and parent not in places:
            parent = parent.parent
        parents.append(places[parent] if parent else NO_PARENT)
    return parents
