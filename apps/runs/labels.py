"""What kind of text a run has been given, and where that came from.

Labels are passed around as their sources, so that none arrives without saying where from. A run's only grow.
"""

from enum import StrEnum
from typing import TypedDict

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core.text import clip, one_line, storable
from apps.privacy.secrets import mask
from apps.runs.models import Run

MAX_SOURCES = 50  # of one label; the newest stay
SOURCES_NAMED = 3


class Label(StrEnum):
    CONFIDENTIAL = "confidential"
    UNTRUSTED = "untrusted"


class SourceKind(StrEnum):
    PAGE = "page"
    SEARCH = "search"
    WEBHOOK = "webhook"
    TOOL = "tool"
    NAMESPACE = "namespace"
    COLLECTION = "collection"


class Source(TypedDict):
    kind: str
    subject: str  # the address, or the name of the tool, webhook, namespace or collection
    role: str
    run_id: str
    span_id: str
    through: list[str]  # the roles that passed it on


Sources = dict[str, list[Source]]  # by label


def read_by(run: Run, label: str, kind: str, subject: str, *, span_id: str) -> Sources:
    subject = clip(one_line(mask(storable(subject))), 300)
    source = Source(
        kind=str(kind), subject=subject, role=run.role.name, run_id=str(run.id), span_id=span_id, through=[]
    )
    return {str(label): [source]}


def passed_on(run: Run, *, free_text: bool = True) -> Sources:
    """What goes with something that the run wrote. Without free text, that is `confidential` alone."""
    return {
        label: [source | {"through": list(dict.fromkeys([*source["through"], run.role.name]))} for source in sources]
        for label, sources in run.label_sources.items()
        if free_text or label != Label.UNTRUSTED
    }


def merged(*all_sources: Sources | None) -> Sources:
    """Each reading of untrusted text counts, since a person is shown the passage."""
    found: dict[str, dict[tuple[str, ...], Source]] = {}
    for sources in filter(None, all_sources):
        for label, of_label in sources.items():
            for source in of_label:
                reading = source["span_id"] if label == Label.UNTRUSTED else ""
                found.setdefault(label, {}).setdefault((source["kind"], source["subject"], reading), source)
    return {label: list(unique.values())[-MAX_SOURCES:] for label, unique in sorted(found.items())}


def give_with_input(run: Run, sources: Sources) -> None:
    """For a run that is not stored yet."""
    run.labels, run.label_sources, run.input_label_sources = sorted(sources), sources, sources


def add(run: Run, *sources: Sources | None) -> None:
    """A new label is stored at once. Further sources of one that it has are stored when the run waits or ends."""
    run.label_sources = merged(run.label_sources, *sources)
    if run.label_sources.keys() - set(run.labels):
        run.change(labels=sorted({*run.labels, *run.label_sources}), label_sources=run.label_sources)


def origin(run: Run, label: Label) -> str:
    """Such as "bolt.example/pricing, through the scan". It names the newest few."""
    places = list(dict.fromkeys(place(source, run) for source in reversed(run.label_sources.get(label, []))))
    named, more = "; ".join(places[:SOURCES_NAMED]), len(places) - SOURCES_NAMED
    if more <= 0:
        return named
    sentence = ngettext("{named}; and {more:,} more source", "{named}; and {more:,} more sources", more)
    return sentence.format(named=named, more=more)


def place(source: Source, run: Run) -> str:
    """The source, and how it reached this run."""
    wording: dict[str, str] = {
        SourceKind.PAGE: "{subject}",
        SourceKind.SEARCH: _("the results of a web search"),
        SourceKind.WEBHOOK: _("a message to the webhook {subject}"),
        SourceKind.TOOL: _("a reply of the tool {subject}"),
        SourceKind.NAMESPACE: _("the namespace {subject}"),
        SourceKind.COLLECTION: _("the collection {subject}"),
    }
    what = wording[source["kind"]].format(subject=source["subject"].split("://", 1)[-1])
    if others := [_("the {role}").format(role=role) for role in source["through"] if role != run.role.name]:
        return _("{what}, through {roles}").format(what=what, roles=_(" and ").join(others))
    if source["through"]:
        return _("{what}, through another run of the {role}").format(what=what, role=run.role.name)
    return what
