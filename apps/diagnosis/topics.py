"""What a question asks about in an answer: words in quotation marks, a figure, a source, or a name."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from apps.diagnosis import questions
from apps.fleets.spec import FleetSpec
from apps.knowledge.words import is_filler
from apps.provenance.figures import Kind, blanked, find
from apps.provenance.following import MAX_FOLLOWED_CHARACTERS, Chain
from apps.provenance.inquiries import Inquiry, inquire
from apps.runs.models import Run

MAX_TOPICS = 6

_QUOTED = re.compile(r"""["“„«»`]([^"“”„«»`]+)["”“»«`]|(?<!\w)['‘‚]([^'‘’]+)['’‘](?!\w)""")
_WORD = re.compile(r"\w+(?:[.&-]\w+)*")
# German capitalises every noun and English its weekdays. After these words, a capital is no sign of a name.
_BEFORE_A_NOUN = re.compile(
    r"\b(?:d(?:er|ie|as|e[mns])|(?:k?ein|dies|jed|letzt|mein|unser)(?:e[mnrs]?)?|[aiz]u?m|vom|zur|seit|ohne"
    r"|on|this|last|since) +\Z",
    re.IGNORECASE,
)


class Topic(NamedTuple):
    text: str
    is_certain: bool  # or else it is a topic only if the chain held it


def topics(spec: FleetSpec, question: str) -> list[Topic]:
    """The likeliest first. The names of outcomes and roles are none."""
    quotations = list(_QUOTED.finditer(question))
    quoted = [match[match.lastindex or 0].strip() for match in quotations]
    found = [Topic(text, True) for text in quoted if re.search(r"[^\W_]", text) and not questions.is_name(spec, text)]

    rest = blanked(question, (match.span() for match in quotations))
    rest = blanked(rest, (match.span() for match in _WORD.finditer(rest) if _is_a_name(spec, match[0])))
    figures = find(rest)
    # A date or a plain number may as well say which run is meant.
    found += [Topic(each.text, each.kind in (Kind.AMOUNT, Kind.PERCENTAGE, Kind.ADDRESS)) for each in figures]

    rest = blanked(rest, ((figure.start, figure.end) for figure in figures))
    words = [match for match in _WORD.finditer(rest) if len(match[0]) > 1 and not is_filler(match[0].lower())]
    names = list(_names(rest, words, nouns_too=not questions.match(spec, question)))
    of_sources = _names_of_sources(spec)
    found += [Topic(name, False) for name in names if " " in name]
    found += [Topic(word[0], True) for word in words if word[0].lower() in of_sources]
    found += [Topic(word, False) for name in names for word in name.split()]
    return [topic for topic in dict.fromkeys(found) if len(topic.text) <= MAX_FOLLOWED_CHARACTERS][:MAX_TOPICS]


def without_quotations(spec: FleetSpec, question: str) -> str:
    """Words that are quoted from an answer name no role, whatever they are like."""
    return _QUOTED.sub(lambda match: match[0] if questions.is_name(spec, match[0]) else " ", question)


def look_into(run: Run, asked: list[Topic]) -> tuple[Topic, Inquiry]:
    """The first topic that is certain or that the run's chain held. If there is none, the first."""
    chain = Chain(run)
    inquiries = []
    for topic in asked:
        inquiries.append(inquiry := inquire(run, topic.text, chain))
        if topic.is_certain or inquiry.is_known:
            return topic, inquiry
    return asked[0], inquiries[0]


def _is_a_name(spec: FleetSpec, word: str) -> bool:
    """The role "tier-2" must not make a name of every 2."""
    return not word.isdecimal() and questions.is_name(spec, word)


def _names(question: str, words: list[re.Match[str]], *, nouns_too: bool) -> Iterator[str]:
    """Words with a capital, other than a sentence's first. Neighbours are one name."""
    names: list[tuple[int, int]] = []
    nouns = []
    for word in words:
        before = question[: word.start()]
        begins_a_sentence = not before.strip() or before.rstrip()[-1] in ".?!¿"
        is_all = word[0] == question.strip(" ?")
        if not is_all and (word[0].islower() or begins_a_sentence or question.isupper()):
            continue
        if _BEFORE_A_NOUN.search(before):
            nouns.append(word[0])
        elif names and names[-1][1] + 1 == word.start():
            names[-1] = (names[-1][0], word.end())
        else:
            names.append(word.span())
    yield from (question[start:end] for start, end in names)
    yield from nouns if nouns_too else ()


def _names_of_sources(spec: FleetSpec) -> set[str]:
    """Each host, and its site's name. Where sources share a host, the parts of their paths that tell them apart."""
    addresses = [
        urlsplit(url) for url in {str(source).lower() for role in spec.roles.values() for source in role.sources}
    ]
    names = set()
    for address in addresses:
        host = (address.hostname or "").removeprefix("www.")
        labels = [label for label in host.split(".")[:-1] if label not in ("co", "com", "org") and not label.isdigit()]
        names |= {host, *labels[-1:]}
        others = [set(_WORD.findall(other.path)) for other in addresses if other.hostname == address.hostname]
        if len(others) > 1 or not labels:
            parts = _WORD.findall(address.path)
            names |= {part for part in parts if sum(part in other for other in others) == 1}
    return names
