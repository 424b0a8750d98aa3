"""What follows for each span from the rest of its trace: its role, whether it failed, and whether and what it cost.

Only what the senders stated goes in, so the result does not depend on the order in which the spans arrived.
"""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from apps.traces.otlp import conventions
from apps.traces.records import Kind
from apps.traces.shape import depth_first

Order = list[tuple[str, int]]
Money = Decimal | float  # SQLite hands decimals back as floats

_AGENT, _MODEL, _TOOL, _OTHER = Kind.AGENT.value, Kind.MODEL.value, Kind.TOOL.value, Kind.OTHER.value
_A_CALL, _TOKENS = 1, 2  # how much a span reports: a call without usage, or usage


@dataclass(slots=True)
class Node:
    """As much of a span as settling takes."""

    parent: str
    name: str
    ours: bool
    tokens: int
    stated_role: str
    stated_cost: Money | None
    listed_cost: Money | None
    same_as: str
    # These are settled.
    kind: str
    role: str
    error: str | None  # None unless it failed
    counted: bool
    cost: Money | None

    @property
    def settled(self) -> tuple[object, ...]:
        return self.kind, self.role, self.error, self.counted, self.cost


def settle(trace_id: str, nodes: dict[str, Node]) -> str:
    """Changes the nodes that are not ours. Returns the span at the top."""
    order = depth_first({span_id: node.parent for span_id, node in nodes.items()})
    _give_roles(order, nodes)
    _count(trace_id, order, nodes)
    _share_stated_costs(order, nodes)
    return order[0][0]


def money(amount: Money) -> Decimal:
    return round(Decimal(amount), 10)


def _give_roles(order: Order, nodes: dict[str, Node]) -> None:
    named_by_calls = {it.parent: it.stated_role for it in nodes.values() if it.stated_role and it.kind == _MODEL}
    passed_down: dict[str, str] = {}
    in_agent = set()  # spans with no tool call between them and their agent
    for span_id, depth in order:
        node = nodes[span_id]
        parent = nodes[node.parent] if depth else None
        inherited = passed_down[node.parent] if depth else ""
        delegate = parent.stated_role if parent and parent.kind == _TOOL else ""

        if node.ours:
            pass
        elif node.name in conventions.PARTS_OF_A_TOOL_CALL:
            node.role = parent.role if parent else ""
            if parent and parent.kind == _TOOL and parent.error is None:  # the tool's own span never says so
                parent.error = node.error
            if node.name == conventions.TOOL_EXECUTION and (name := delegate or named_by_calls.get(span_id)):
                node.kind, node.role = _AGENT, name
        elif node.name in conventions.AGENT_LOOPS and node.parent in in_agent and _is_loop_of(inherited, node):
            node.kind, node.role = _OTHER, inherited
        elif node.kind == _AGENT:
            is_nameless = node.stated_role in conventions.DELEGATING_TOOLS
            node.role = delegate if is_nameless and delegate else node.stated_role
        elif node.stated_role and node.kind == _MODEL and not (parent and parent.name == conventions.TOOL_EXECUTION):
            node.role = delegate or node.stated_role
        else:
            node.role = inherited

        passed_down[span_id] = (node.kind == _TOOL and node.stated_role) or node.role
        if node.kind == _AGENT or (node.kind != _TOOL and node.parent in in_agent):
            in_agent.add(span_id)


def _is_loop_of(role: str, loop: Node) -> bool:
    """Claude Code is a program of its own, which may have been given another name."""
    return loop.name != conventions.CLAUDE_INTERACTION or loop.stated_role in (role, loop.name)


def _count(trace_id: str, order: Order, nodes: dict[str, Node]) -> None:
    """Of the spans that report the same call or add calls up, the innermost counts."""
    below: dict[str, int] = {}  # the most that lies anywhere below a span
    in_same_call: dict[str, int] = {}  # without what is done in a tool, which a model call has only asked for
    tokenless = set()
    for span_id, depth in reversed(order):
        node = nodes[span_id]
        is_call = node.kind == _MODEL or node.stated_cost is not None
        own = _TOKENS if node.tokens else _A_CALL * is_call
        if not own and span_id not in below:
            continue
        anywhere, directly = below.get(span_id, 0), in_same_call.get(span_id, 0)
        if not node.ours:
            innermost = not node.same_as and own > (directly if node.kind == _MODEL else anywhere)
            node.counted = innermost and own == _TOKENS
            node.cost = node.listed_cost if node.stated_cost is None else node.stated_cost
            if innermost and own == _A_CALL:
                tokenless.add(span_id)
        if depth:
            below[node.parent] = max(own, anywhere, below.get(node.parent, 0))
        if depth and node.kind != _TOOL:
            hiding = 0 if node.same_as.startswith(trace_id) else own  # it has given way, perhaps to its parent
            in_same_call[node.parent] = max(hiding, directly, in_same_call.get(node.parent, 0))
    if tokenless:
        _count_calls_without_usage(order, nodes, tokenless)


def _count_calls_without_usage(order: Order, nodes: dict[str, Node], tokenless: set[str]) -> None:
    """They make the cost unknown. But a call that failed beside others that were measured was most likely refused."""
    any_measured = any(node.tokens or node.stated_cost is not None for node in nodes.values())
    accounted_for = set()
    for span_id, depth in order:
        node = nodes[span_id]
        if node.counted or (depth and node.parent in accounted_for):
            accounted_for.add(span_id)
        elif span_id in tokenless:
            node.counted = node.error is None or node.stated_cost is not None or not any_measured


def _share_stated_costs(order: Order, nodes: dict[str, Node]) -> None:
    """A span that does not count may state the cost of those below it. It is spread over them, so that sums hold."""
    stating = {
        span_id
        for span_id, node in nodes.items()
        if node.stated_cost is not None and not node.counted and not node.same_as
    }
    if not stating:
        return
    outermost: dict[str, str] = {}
    calls = defaultdict(list)
    for span_id, depth in order:
        node = nodes[span_id]
        if depth and node.parent in outermost:
            outermost[span_id] = outermost[node.parent]
            if node.counted and not node.ours:
                calls[outermost[span_id]].append(node)
        elif span_id in stating:
            outermost[span_id] = span_id
    for span_id, below in calls.items():
        _share(money(nodes[span_id].stated_cost or 0), below)


def _share(total: Decimal, calls: list[Node]) -> None:
    rest = total - sum(money(call.stated_cost or 0) for call in calls)
    if rest < 0:  # so it is no total
        return
    sharing = [call for call in calls if call.stated_cost is None] or calls
    if all(call.listed_cost for call in sharing):
        weights = [Decimal(call.listed_cost or 0) for call in sharing]
    else:
        weights = [Decimal(call.tokens or 1) for call in sharing]
    whole = sum(weights)
    shares = [money(rest * weight / whole) for weight in weights]
    shares[-1] += rest - sum(shares)
    for call, share in zip(sharing, shares, strict=True):
        call.cost = money(call.stated_cost or 0) + share
