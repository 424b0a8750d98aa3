"""What changed between a page and its baseline, as a diff whose hunks are named for their headings.

Lines that only changed places under one heading are no change. A line that moved to another heading is one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from apps.core.text import clip
from apps.web import diffs, feeds, json_values, outline
from apps.web.content import NO_PARENT, Format, Page

_CONTEXT_CHARACTERS = 200
_LONG_LINE_CHARACTERS = 1000
_WORD = re.compile(r"\w{1,40}\s*|\W\s*")
_WORDS_AROUND = 15
_MARKDOWN_HEADING = re.compile(r"#{1,6} ")


@dataclass(frozen=True)
class _Line:
    text: str
    headings: tuple[str, ...]  # those above it, the outermost first
    is_heading: bool
    sign: str = " "

    @property
    def section(self) -> tuple[str, ...]:
        return (*self.headings, self.text) if self.is_heading else self.headings


def between(baseline: Page, page: Page, first_characters: int) -> str:
    """Empty when nothing changed. In a diff longer than `first_characters`, the small hunks go first."""
    if baseline.is_legacy:
        baseline, page = _read_alike(baseline, page)
    if baseline.text == page.text:
        return ""
    old, new = _lines(baseline), _lines(page)
    if baseline.format == page.format == Format.FEED:
        old = _without_expired_entries(old, new)
        lines = _compare(old, new, headings={line.text for line in old + new})
    else:
        # A heading that was only reworded has not moved the lines beneath it.
        lines = _compare(old, new, headings=_headings(old) & _headings(new))
    hunks = [hunk for section, group in groupby(lines, lambda line: line.section) for hunk in _hunks(section, [*group])]
    if sum(map(len, hunks)) > first_characters:
        hunks.sort(key=len)
    return "\n".join(hunks)


def _read_alike(baseline: Page, page: Page) -> tuple[Page, Page]:
    """A baseline of format 1 holds a feed's XML, or HTML's text without icons, merged cells and headings."""
    if page.legacy_text:
        headings = _headings(_lines(page))
        page = Page(page.url, page.title, page.legacy_text)
        return _with_headings(baseline, headings), _with_headings(page, headings)
    if feeds.is_feed(baseline.text):
        _, blocks = feeds.read(baseline.text)
        text = "\n".join(block.text for block in blocks)
        return replace(baseline, text=text, parents=outline.parents_of(blocks), format=Format.FEED), page
    return replace(baseline, format=page.format), page


def _with_headings(page: Page, headings: set[str]) -> Page:
    parents, latest = [], NO_PARENT
    for number, line in enumerate(page.lines):
        if line in headings:
            latest = number
        parents.append(NO_PARENT if latest == number else latest)
    return replace(page, parents=parents)


def _lines(page: Page) -> list[_Line]:
    if page.format == Format.JSON and (value := json_values.parse(page.text)) is not None:
        return [_Line(line, (), is_heading=False) for line in json_values.lines(value)]
    if page.format == Format.TEXT:
        page = _with_headings(page, set(filter(_MARKDOWN_HEADING.match, page.lines)))
    texts = page.lines
    parents = page.parents if len(page.parents) == len(texts) else [NO_PARENT] * len(texts)
    paths: dict[int, tuple[str, ...]] = {NO_PARENT: ()}
    for number in sorted(set(parents) - {NO_PARENT}):
        paths[number] = (*paths[parents[number]], texts[number])
    return [_Line(text, paths[parents[number]], number in paths) for number, text in enumerate(texts) if text]


def _headings(lines: list[_Line]) -> set[str]:
    return {line.text for line in lines if line.is_heading}


def _without_expired_entries(old: list[_Line], new: list[_Line]) -> list[_Line]:
    """A feed holds its newest entries, so one that has left it is no news."""
    present = {line.text for line in new if not line.headings}
    return [line for line in old if (*line.headings, line.text)[0] in present]


def _compare(old: list[_Line], new: list[_Line], *, headings: set[str]) -> list[_Line]:
    """Both pages' lines in one list, each with its sign."""

    def identity(line: _Line) -> str:
        return "\n".join([*(heading for heading in line.headings if heading in headings), line.text])

    before, after = list(map(identity, old)), list(map(identity, new))
    gone, come = Counter(before) - Counter(after), Counter(after) - Counter(before)
    lines: list[_Line] = []
    for change, old_start, old_end, new_start, new_end in diffs.opcodes(before, after):
        if change == "equal":
            lines += new[new_start:new_end]
            continue
        lines += [replace(old[n], sign="-") for n in range(old_start, old_end) if _take(gone, before[n])]
        lines += [replace(new[n], sign="+" if _take(come, after[n]) else " ") for n in range(new_start, new_end)]
    return lines


def _take(counts: Counter[str], key: str) -> bool:
    counts[key] -= 1
    return counts[key] >= 0


def _hunks(section: tuple[str, ...], lines: list[_Line]) -> Iterator[str]:
    changed = [number for number, line in enumerate(lines) if line.sign != " "]
    shown = {number + step for number in changed for step in range(-diffs.CONTEXT_LINES, diffs.CONTEXT_LINES + 1)}
    header = " ".join(filter(None, ["@@", " > ".join(clip(name, _CONTEXT_CHARACTERS) for name in section[-3:]), "@@"]))
    for is_shown, group in groupby(enumerate(lines), lambda numbered: numbered[0] in shown):
        if is_shown:
            yield "\n".join([header, *_spelled([line for _, line in group])])


def _spelled(lines: list[_Line]) -> Iterator[str]:
    for is_context, group in groupby(lines, lambda line: line.sign == " "):
        run = list(group)
        gone, come = ([line.text for line in run if line.sign == sign] for sign in "-+")
        if is_context:
            yield from (f" {clip(line.text, _CONTEXT_CHARACTERS)}" for line in run)
        elif any(len(text) > _LONG_LINE_CHARACTERS for text in gone) and come:
            yield from _changed_words(" ".join(gone), " ".join(come))
        else:
            yield from (line.sign + line.text for line in run)


def _changed_words(before: str, after: str) -> Iterator[str]:
    """The stretches of a long line that differ, since the whole of it would bury them."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    for stretch in diffs.grouped_opcodes(old, new, context=_WORDS_AROUND):
        yield "-" + _excerpt(old, stretch[0][1], stretch[-1][2])
        yield "+" + _excerpt(new, stretch[0][3], stretch[-1][4])


def _excerpt(words: list[str], start: int, end: int) -> str:
    return ("…" if start else "") + "".join(words[start:end]).strip() + ("…" if end < len(words) else "")
