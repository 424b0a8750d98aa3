"""Chooses a rule by what the request offers and asks. No rule knows a role's name, so copies of a fleet work too."""

import json
import re
from collections.abc import Callable

from apps.agents.prompts import SUMMARISE
from apps.core.text import clip
from apps.demo.model import briefing, leads, questions, research, scan, support
from apps.demo.model.turn import Answer, Turn, json_object

SUMMARY_LINES = 12

_PRICE_OR_ADDRESS = re.compile(r"[$€]\d+|https?://[\w./-]*[\w/]")
_BY_TOOL: dict[str, Callable[[Turn], Answer]] = {
    "watch_page": scan.scan,
    "refund": support.settle_billing,
    "search_knowledge": support.answer_from_knowledge,
    "search_library": research.search,
    "fetch_page": research.analyse,
    "new_leads": leads.take_in,
    "company": leads.enrich,
    "memory_read": questions.answer,
}


def answer(turn: Turn) -> Answer:
    if turn.system == SUMMARISE:
        return _summarise(turn)
    if turn.system.startswith("You are a judge."):
        return _judge(turn)
    match json_object(turn.task):
        case {"findings": list()}:
            return briefing.write(turn)
        case {"handoffs": {"enriched": list()}, "missing": list()}:
            return leads.write_digest(turn)
        case {"company": str(), "employees": int()}:
            return leads.notify(turn)
    if "delegate" in turn.tools:
        return research.coordinate(turn) if "gap" in turn.system.lower() else support.route(turn)
    return next((rule for tool, rule in _BY_TOOL.items() if tool in turn.tools), _admit_ignorance)(turn)


def _summarise(turn: Turn) -> Answer:
    spoken = [part for part in turn.task.split("\n\n") if part.startswith(("user: ", "assistant: "))]
    lines = [f"- {clip(' '.join(part.split()), 300)}" for part in spoken[-SUMMARY_LINES:]]
    return Answer("\n".join(lines) or "Nothing has been said yet.")


def _judge(turn: Turn) -> Answer:
    """Rules cannot read a criterion. Whatever it is, they check that no price or address was made up, and say so."""
    given, _, output = turn.task.partition("<output_")
    unfounded = sorted(set(_PRICE_OR_ADDRESS.findall(output)) - set(_PRICE_OR_ADDRESS.findall(given)))
    found = f"{', '.join(unfounded)} cannot be" if unfounded else "every price and address in the output can be"
    reason = f"Simulated judge, which does not read the criterion: {found} found in what the agent was given."
    return Answer(json.dumps({"reason": reason, "verdict": "fail" if unfounded else "pass"}))


def _admit_ignorance(turn: Turn) -> Answer:
    return Answer(
        f"I am the demo's simulated model, and have no rule for “{clip(turn.task, 200)}”. "
        "To have Claude answer, start `fleetdash demo --live`."
    )
