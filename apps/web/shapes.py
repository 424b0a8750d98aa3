"""Recognises a tick or a cross by the path that draws it, since most inline SVG has no name."""

from functools import lru_cache
from typing import Literal

Point = complex  # as svg.path has them
Stroke = tuple[Point, Point]

_LONGEST_PATH = 1000  # characters; a longer one is an illustration
_STEPS = [step / 8 for step in range(9)]
# In a square of side 1. The tolerance is about half the width of a bold stroke.
_CROSS = [(0.05 + 0.05j, 0.95 + 0.95j), (0.95 + 0.05j, 0.05 + 0.95j)]
_TICK = [(0.05 + 0.55j, 0.36 + 0.92j), (0.36 + 0.92j, 0.95 + 0.07j)]
_TOLERANCE = 0.2


@lru_cache(maxsize=512)
def recognise(path: str) -> Literal["tick", "cross"] | None:
    outlines = _outlines(path) if 0 < len(path) <= _LONGEST_PATH else []
    # A circle or a box around the mark is drawn with one outline, or with two.
    for frames in range(min(3, len(outlines))):
        points = [point for outline in outlines[frames:] for point in outline]
        if not all(_is_around(outline, points) for outline in outlines[:frames]):
            continue
        points = _scaled(points)
        if _follows(points, _TICK, _TOLERANCE * 1.2):
            return "tick"
        # Scissors, tools and crossed arrows lie along the diagonals too.
        if len(outlines) - frames <= 2 and _follows(points, _CROSS, _TOLERANCE) and _is_symmetric(points):
            return "cross"
    return None


def _outlines(path: str) -> list[list[Point]]:
    """Points along each line that is drawn without lifting the pen, the largest line first."""
    from svg.path import Move, parse_path

    outlines: list[list[Point]] = []
    try:
        for segment in parse_path(path):
            if isinstance(segment, Move):
                outlines.append([])
            else:
                outlines[-1] += [segment.point(step) for step in _STEPS]
    except (ValueError, IndexError, ArithmeticError, AssertionError):
        return []
    return sorted(filter(None, outlines), key=lambda outline: -abs(_bounds(outline)[1]))


def _bounds(points: list[Point]) -> tuple[Point, Point]:
    """The top left corner, and the size."""
    corner = complex(min(point.real for point in points), min(point.imag for point in points))
    return corner, complex(max(point.real for point in points), max(point.imag for point in points)) - corner


def _is_around(frame: list[Point], points: list[Point]) -> bool:
    (frame_corner, frame_size), (corner, size) = _bounds(frame), _bounds(points)
    return abs(frame_corner + frame_size / 2 - corner - size / 2) < abs(frame_size) / 15


def _scaled(points: list[Point]) -> list[Point]:
    """To a square of side 1. A shape that is far from square has no points."""
    corner, size = _bounds(points)
    if not (size.real and 0.55 < size.imag / size.real < 1.25):
        return []
    return [complex((point - corner).real / size.real, (point - corner).imag / size.imag) for point in points]


def _follows(points: list[Point], strokes: list[Stroke], tolerance: float) -> bool:
    """Whether the points lie along the strokes, and reach every part of them."""
    model = [start + (end - start) * step / 16 for start, end in strokes for step in range(17)]
    return bool(points) and _all_near(points, model, tolerance) and _all_near(model, points, tolerance)


def _is_symmetric(points: list[Point]) -> bool:
    """Whether a quarter turn leaves it as it was."""
    return _all_near([complex(1 - point.imag, point.real) for point in points], points, _TOLERANCE / 2)


def _all_near(points: list[Point], others: list[Point], distance: float) -> bool:
    return all(any(abs(point - other) < distance for other in others) for point in points)
