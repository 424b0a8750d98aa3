"""Line diffs in n log n time. difflib alone is quadratic or worse on long pages, so it only gets short stretches."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher

CONTEXT_LINES = 2
SHORT_STRETCH_LINES = 60

Opcode = tuple[str, int, int, int, int]  # as difflib has them


def diff(before: str, after: str) -> str:
    """The hunks of a unified diff, without file headers. Empty when no line changed."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for hunk in grouped_opcodes(old, new, context=CONTEXT_LINES):
        lines.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@")
        for change, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if change == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end] if change != "equal"]
    return "\n".join(lines)


def opcodes(old: list[str], new: list[str]) -> Sequence[Opcode]:
    return _Matcher(old, new).get_opcodes()


def grouped_opcodes(old: list[str], new: list[str], *, context: int) -> Iterable[Sequence[Opcode]]:
    return _Matcher(old, new).get_grouped_opcodes(context)


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


class _Matcher(SequenceMatcher[str]):
    """difflib's grouping into hunks, over our own matches."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        runs: list[list[int]] = []
        for i, j in _common_lines(self.old, self.new, unique_only=True):
            if runs and (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]) == (i, j):
                runs[-1][2] += 1
            else:
                runs.append([i, j, 1])
        return [*map(Match._make, runs), Match(len(self.old), len(self.new), 0)]


def _common_lines(old: list[str], new: list[str], *, unique_only: bool) -> Iterator[tuple[int, int]]:
    """Positions of equal lines, rising on both sides: lines that occur once first, then what lies between them."""
    if not old or not new:
        return
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield from ((i, i) for i in range(head))
    i = j = head
    anchors = _anchors(old[head:old_end], new[head:new_end], unique_only=unique_only)
    for next_i, next_j in [*((head + x, head + y) for x, y in anchors), (old_end, new_end)]:
        if unique_only:
            between = _common_lines(old[i:next_i], new[j:next_j], unique_only=False)
            yield from ((i + x, j + y) for x, y in between)
        if next_i < old_end:
            yield next_i, next_j
        i, j = next_i + 1, next_j + 1
    yield from ((old_end + k, new_end + k) for k in range(tail))


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (i for i, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differing, min(len(old), len(new)))


def _anchors(old: list[str], new: list[str], *, unique_only: bool) -> list[tuple[int, int]]:
    if max(len(old), len(new)) <= SHORT_STRETCH_LINES:
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        return [(i + k, j + k) for i, j, size in blocks for k in range(size)]
    counts = Counter(old)
    positions: defaultdict[str, deque[int]] = defaultdict(deque)
    for j, line in enumerate(new):
        positions[line].append(j)
    pairs = [
        (i, positions[line].popleft())
        for i, line in enumerate(old)
        if line in positions and positions[line] and (not unique_only or counts[line] == len(positions[line]) == 1)
    ]
    return _longest_rising(pairs)


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest selection whose second members rise, by patience sorting."""
    lowest_ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(lowest_ends, j)
        lowest_ends[length : length + 1] = [j]
        lengths.append(length)
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]
