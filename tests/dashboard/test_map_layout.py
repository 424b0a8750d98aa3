from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.dashboard.overview.layout import Arrow, Box, draw


@st.composite
def graphs(draw_one):
    """With circles, arrows both ways and parts that stand alone."""
    widths = draw_one(st.lists(st.integers(116, 256), min_size=1, max_size=40))
    boxes = tuple(Box(str(number), width, 56 + 20 * (width % 2)) for number, width in enumerate(widths))
    key = st.sampled_from([box.key for box in boxes])
    pairs = draw_one(st.lists(st.tuples(key, key), max_size=60, unique=True))
    return boxes, tuple(Arrow(source, target, source) for source, target in pairs if source != target)


def inside(frame, point, slack):
    x, y = point
    return -slack < x - frame.x < frame.width + slack and -slack < y - frame.y < frame.height + slack


@given(graphs(), st.sampled_from([400, 1240]))
@settings(max_examples=60, deadline=None, database=None)
def test_no_boxes_overlap_and_each_arrow_joins_its_own_two_and_crosses_none(graph, width):
    boxes, arrows = graph
    drawing = draw(boxes, arrows, width)
    frames = [drawing.frames[box.key] for box in boxes]

    for box, frame in zip(boxes, frames, strict=True):
        assert 0 <= frame.x <= drawing.width - frame.width
        assert 0 <= frame.y <= drawing.height - frame.height
        assert frame.width >= box.width
    for a, b in combinations(frames, 2):
        assert a.x + a.width <= b.x or b.x + b.width <= a.x or a.y + a.height <= b.y or b.y + b.height <= a.y
    for arrow in arrows:
        curve = drawing.curves[arrow]
        assert inside(drawing.frames[arrow.source], curve[0], 1)
        assert inside(drawing.frames[arrow.target], curve[-1], 1)
        middles = [((x + u) / 2, (y + v) / 2) for (x, y), (u, v) in pairwise(curve)]
        assert not any(inside(frame, point, -1) for frame in frames for point in curve + middles)


def test_a_chain_flows_to_the_right_until_it_is_too_long_and_then_downward():
    def chain(length):
        arrows = tuple(Arrow(str(number), str(number + 1), "") for number in range(length - 1))
        return draw(tuple(Box(str(number), 200, 60) for number in range(length)), arrows, 1240).frames.values()

    assert len({frame.y for frame in chain(4)}) == 1
    assert len({frame.x for frame in chain(30)}) == 1
