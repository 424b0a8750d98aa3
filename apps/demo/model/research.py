"""A coordinator that has topics searched and read, and then the gaps; a searcher; and an analyst."""

import re

from apps.demo.model.support import specialists
from apps.demo.model.turn import Answer, Call, Result, Turn, untagged

MAX_TOPICS = 4

_ADDRESS = re.compile(r"https?://[^\s)>]+")
_TOPIC = re.compile(r"^Topic: (.+)$", re.MULTILINE)
_GAP = re.compile(r"^Gap: (.+)$", re.MULTILINE)


def coordinate(turn: Turn) -> Answer:
    team = specialists(turn)
    searcher = next((name for name, description in team.items() if "search" in description.lower()), min(team))
    analyst = next((name for name in team if name != searcher), searcher)
    answers = turn.results("delegate")
    searches = {_topic(answer): answer for answer in answers if answer.input["role"] == searcher}
    readings = {_topic(answer): answer for answer in answers if answer.input["role"] != searcher}

    def delegate(role: str, topic: str, goal: str) -> Call:
        return Call("delegate", {"role": role, "task": f"Topic: {topic}\nQuestion: {turn.task}\n{goal}"})

    def search_for(topics: list[str], remark: str) -> Answer:
        return Answer(remark, [delegate(searcher, topic, "Find the documents on this topic.") for topic in topics])

    if not answers:
        return search_for(_topics(turn.task), "I will have each topic searched.")
    if turn.rounds[-1][0].input["role"] == searcher != analyst:
        found = [answer for answer in turn.rounds[-1] if not answer.failed and _ADDRESS.search(answer.text)]
        if found:
            return Answer(calls=[delegate(analyst, _topic(each), f"Read these:\n{each.text}") for each in found])
    gaps = [gap for reading in readings.values() for gap in _GAP.findall(reading.text) if gap not in searches]
    if gaps and len(turn.rounds) == 2:
        return search_for(gaps, f"The sources leave gaps: {', '.join(gaps)}. I will have these searched too.")

    covered = {topic: reading for topic, reading in readings.items() if not reading.failed}
    sections = [f"## {topic.capitalize()}\n\n{_GAP.sub('', each.text).strip()}" for topic, each in covered.items()]
    if not sections:
        return Answer(f"The library has nothing on {' or '.join(searches)}.")
    remaining = [f"- No source covers {topic}." for topic in [*searches, *gaps] if topic not in covered]
    return Answer("\n\n".join([f"# {turn.task}", *sections, "## Gaps", "\n".join(remaining) or "None remain."]))


def search(turn: Turn) -> Answer:
    topic = next(iter(_TOPIC.findall(turn.task)), turn.task)
    searches = turn.results("search_library")
    if not searches:
        return Answer(calls=[Call("search_library", {"query": topic})])
    matches = [f"- {match['title']}: {match['url']}" for match in searches[0].json.get("matches", [])]
    return Answer("\n".join(matches) or f"I found nothing on {topic}.")


def analyse(turn: Turn) -> Answer:
    pages = turn.results("fetch_page")
    if not pages:
        calls = [Call("fetch_page", {"url": url}) for url in dict.fromkeys(_ADDRESS.findall(turn.task))]
        return Answer(calls=calls) if calls else Answer("Please give me the address of a document to read.")
    facts, gaps = [], []
    for page in pages:
        title, *lines = untagged(page.text).splitlines()
        facts += [f"- {line} ([{title}]({page.input['url']}))" for line in lines if re.search(r"\d", line)]
        gaps += [f"Gap: {gap}" for gap in re.findall(r"does not cover (.+)\.", page.text)]
    return Answer("\n".join([*facts, "", *gaps]).strip() or "The documents gave me no figures.")


def _topic(answer: Result) -> str:
    return _TOPIC.findall(answer.input["task"])[0]


def _topics(question: str) -> list[str]:
    """The list in "What is known about pricing, adoption and churn in planning software?"."""
    listed = re.split(r"\b(?:about|on|into)\b", " ".join(question.split()), maxsplit=1)[-1]
    parts = re.split(r",|\band\b", re.split(r" in |\?", listed)[0])
    return [topic for part in parts if (topic := part.strip(" ."))][:MAX_TOPICS] or ["the question"]
