"""Places the boxes and arrows of any directed graph, in layers. It knows nothing of fleets.

Each connected part flows to the right if that fits the width, and otherwise downward. The parts then fill rows.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from math import isnan, nan
from statistics import fmean
from typing import NamedTuple

from apps.core.graphs import reachable

LAYER_GAP, WIDEST_LAYER_GAP = 44, 96
BOX_GAP = 16
PART_GAP = 24
MARGIN = 4  # for borders and focus rings
ARROWHEAD = 7
SWEEPS = 4

Point = tuple[float, float]


class Box(NamedTuple):
    key: str
    width: int
    height: int
    is_end: bool = False  # no arrow leaves it, and it stands after all the other boxes


class Arrow(NamedTuple):
    source: str
    target: str
    bundle: str  # arrows of one bundle share a lane through the layers that they skip


class Frame(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass
class Drawing:
    width: float = 0
    height: float = 0
    frames: dict[str, Frame] = field(default_factory=dict)
    curves: dict[Arrow, list[Point]] = field(default_factory=dict)  # a start, then three points for each Bézier piece

    def place(self, part: "Drawing", left: float, top: float) -> None:
        self.frames |= {
            key: Frame(round(x + left), round(y + top), *size) for key, (x, y, *size) in part.frames.items()
        }
        self.curves |= {arrow: [(x + left, y + top) for x, y in curve] for arrow, curve in part.curves.items()}
        self.width = max(self.width, left + part.width + MARGIN)
        self.height = max(self.height, top + part.height + MARGIN)

    def path(self, arrow: Arrow) -> str:
        start, *rest = (f"{x:.0f} {y:.0f}" for x, y in self.curves[arrow])
        return f"M{start}C{' '.join(rest)}"


@lru_cache(maxsize=64)
def draw(boxes: tuple[Box, ...], arrows: tuple[Arrow, ...], width: int) -> Drawing:
    """Where arrows form a circle, the last of them is the one that points backward."""
    whole, left, top = Drawing(), float(MARGIN), float(MARGIN)
    parts = _connected_parts(boxes, arrows)
    for part in parts:
        keys = {box.key for box in part}
        layers = _Layers(part, [arrow for arrow in arrows if arrow.source in keys])
        # The more boxes stand side by side, the more room the arrows need to fan out.
        gap = min(WIDEST_LAYER_GAP, max(LAYER_GAP, 10 * max(map(len, layers.layers))))
        drawing = layers.draw(downward=False, gap=gap)
        if drawing.width > width:
            drawing = min(drawing, layers.draw(downward=True, gap=gap), key=lambda each: each.width)
        elif len(parts) == 1:
            spare = (width * 0.85 - drawing.width) // len(layers.layers)
            drawing = layers.draw(downward=False, gap=min(WIDEST_LAYER_GAP, gap + max(0, spare)))
        if left > MARGIN and left + drawing.width > width:
            left, top = MARGIN, whole.height + PART_GAP
        whole.place(drawing, left, top)
        left += drawing.width + PART_GAP
    return whole


def _connected_parts(boxes: tuple[Box, ...], arrows: tuple[Arrow, ...]) -> list[list[Box]]:
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    for source, target, _ in arrows:
        neighbours[source].add(target)
        neighbours[target].add(source)
    parts, placed = [], set[str]()
    for box in boxes:
        if box.key not in placed:
            keys = reachable(box.key, lambda key: neighbours[key])
            parts.append([each for each in boxes if each.key in keys])
            placed |= keys
    return parts


class _Layers:
    """One connected part. An arrow that skips a layer passes through an empty box there, so that it crosses no box."""

    def __init__(self, boxes: list[Box], arrows: list[Arrow]) -> None:
        self.boxes = {box.key: box for box in boxes}
        self.depth = _depths(boxes, arrows)
        self.routes = {arrow: self._route(arrow) for arrow in arrows}
        self.neighbours: defaultdict[str, set[str]] = defaultdict(set)
        for route in self.routes.values():
            for one, other in pairwise(route):
                self.neighbours[one].add(other)
                self.neighbours[other].add(one)
        self.layers: list[list[str]] = [[] for _ in range(max(self.depth.values()) + 1)]
        for key in self.boxes:
            self.layers[self.depth[key]].append(key)
        self._untangle()

    def _route(self, arrow: Arrow) -> list[str]:
        first, last = sorted((arrow.source, arrow.target), key=self.depth.__getitem__)
        lanes = {f"lane {arrow.bundle} {depth}": depth for depth in range(self.depth[first] + 1, self.depth[last])}
        self.boxes |= {key: Box(key, 0, 0) for key in lanes}
        self.depth |= lanes
        return [first, *lanes, last]

    def _untangle(self) -> None:
        """Sorts each layer by where its neighbours are, back and forth."""
        for layers in [self.layers, self.layers[::-1]] * SWEEPS + [self.layers]:
            for fixed, layer in pairwise(layers):
                rank = {key: (place + 0.5) / len(fixed) for place, key in enumerate(fixed)}
                own = {key: (place + 0.5) / len(layer) for place, key in enumerate(layer)}
                layer.sort(key={key: self._among(key, rank, own[key]) for key in layer}.__getitem__)

    def _among(self, key: str, places: dict[str, float], otherwise: float) -> float:
        return fmean([places[other] for other in self.neighbours[key] if other in places] or [otherwise])

    def _centres(self, breadth: dict[str, int]) -> dict[str, float]:
        """Across the flow: from the fullest layer outward, each box as near to its neighbours as there is room."""
        fullest = max(range(len(self.layers)), key=lambda at: sum(breadth[key] + BOX_GAP for key in self.layers[at]))
        low = -breadth[self.layers[fullest][0]] / 2
        high = low + sum(breadth[key] + BOX_GAP for key in self.layers[fullest]) - BOX_GAP
        centres: dict[str, float] = {}
        for layer in [*self.layers[fullest:], *reversed(self.layers[:fullest])]:
            wishes = [self._among(key, centres, nan) for key in layer]
            wishes = [  # and no further out than the fullest layer reaches
                wish if isnan(wish) else min(max(wish, low + breadth[key] / 2), high - breadth[key] / 2)
                for key, wish in zip(layer, wishes, strict=True)
            ]
            centres |= zip(layer, _spread(wishes, [breadth[key] for key in layer]), strict=True)
        edge = min(centres[key] - breadth[key] / 2 for key in centres)
        return {key: centre - edge for key, centre in centres.items()}

    def draw(self, *, downward: bool, gap: float) -> Drawing:
        """Along the flow, each box fills its layer."""

        def turned(along: float, across: float) -> Point:
            return (across, along) if downward else (along, across)

        length = {key: box.height if downward else box.width for key, box in self.boxes.items()}
        breadth = {key: box.width if downward else box.height for key, box in self.boxes.items()}
        across = self._centres(breadth)
        lengths = [max(length[key] for key in layer) for layer in self.layers]
        starts = [0, *accumulate(each + gap for each in lengths)]

        drawing = Drawing(*turned(starts[-1] - gap, max(across[key] + breadth[key] / 2 for key in across)))
        for key, at in self.depth.items():
            corner, size = turned(starts[at], across[key] - breadth[key] / 2), turned(lengths[at], breadth[key])
            drawing.frames[key] = Frame(*map(round, (*corner, *size)))
        for arrow, route in self.routes.items():
            curve = [(starts[self.depth[route[1]]] - gap, across[route[0]])]
            for one, other in pairwise(route):  # straight within a layer, and bent only in the gap between two
                end, here, there = starts[self.depth[other]], across[one], across[other]
                curve += [curve[-1], (end - gap, here), (end - gap, here)]
                curve += [(end - gap * 0.45, here), (end - gap * 0.7, there), (end - ARROWHEAD, there)]
            curve += [curve[-1], (end, there), (end, there)]
            drawing.curves[arrow] = [turned(*point) for point in (curve if route[0] == arrow.source else curve[::-1])]
        return drawing


def _depths(boxes: list[Box], arrows: list[Arrow]) -> dict[str, int]:
    before: defaultdict[str, set[str]] = defaultdict(set, {box.key: set() for box in boxes})
    for source, target, _ in arrows:
        if target in reachable(source, lambda key: before[key]):
            before[source].add(target)
        else:
            before[target].add(source)
    depth: dict[str, int] = {}
    for key in TopologicalSorter(before).static_order():
        depth[key] = max((depth[other] + 1 for other in before[key]), default=0)
    for key in depth:  # a beginning stands right before the first thing that it leads to
        if not before[key]:
            depth[key] = min((depth[other] - 1 for other in depth if key in before[other]), default=0)
    last = max((depth[box.key] + 1 for box in boxes if not box.is_end), default=0)
    return depth | {box.key: last for box in boxes if box.is_end}


def _spread(wishes: list[float], sizes: list[int]) -> list[float]:
    """Centres in this order, without overlap. Boxes that collide form a block, at the mean of their wishes."""
    packed = [0.0, *accumulate((one + other) / 2 + BOX_GAP for one, other in pairwise(sizes))]
    shifts = [wish - place for wish, place in zip(wishes, packed, strict=True)]
    shift = next((each for each in shifts if not isnan(each)), 0)
    blocks: list[list[float]] = []
    for each in shifts:
        shift = shift if isnan(each) else each  # a box without a wish keeps beside the one before it
        blocks.append([shift])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    shifts = [each for block in blocks for each in [fmean(block)] * len(block)]
    return [place + each for place, each in zip(packed, shifts, strict=True)]
