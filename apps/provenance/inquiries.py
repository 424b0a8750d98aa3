"""What there is to say about some words and an answer: where they came from, or where they were lost."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from apps.core.text import clip, one_line
from apps.provenance import tracing
from apps.provenance.figures import find
from apps.provenance.following import Chain, Followed, Sighting
from apps.provenance.material import INPUT, PERSON, PROMPT
from apps.provenance.tracing import Status, Traced
from apps.runs.models import Run, ToolCall


@dataclass(frozen=True)
class Inquiry:
    headline: str
    followed: Followed
    figure: Traced | None  # if the words are a figure of the answer

    @property
    def is_known(self) -> bool:
        return bool(self.figure or self.followed.steps)

    @property
    def summary(self) -> str:
        """With the passage, for where there is no page to show it."""
        shown = self.figure or self.followed.lost or next(iter(self.followed.steps), None)
        if shown is None:
            return self.headline
        passage = one_line(shown.excerpt)
        return _("%(headline)s The passage: “%(passage)s”") % {"headline": self.headline, "passage": passage}


def inquire(run: Run, text: str, chain: Chain | None = None) -> Inquiry:
    followed = (chain or Chain(run)).follow(text)
    figure = _in_the_answer(run, followed.text)
    return Inquiry(origin(figure) if figure else _course(followed), followed, figure)


def origin(figure: Traced) -> str:
    """One sentence, or two, on where it came from."""
    if figure.status == Status.SOURCED:
        sentence = _("“%(text)s” comes from %(subject)s, which %(role)s read.")
    elif figure.status == Status.DERIVED:
        sentence = _("“%(text)s” can be worked out from what %(role)s had:")
    elif figure.status == Status.UNKNOWN:
        sentence = _("“%(text)s” cannot be traced beyond %(role)s.")
    elif figure.instead_of:
        sentence = _("“%(text)s” has no source: %(role)s first wrote it, where %(subject)s says %(instead_of)s.")
    else:
        sentence = _("“%(text)s” has no source: %(role)s first wrote it, without having been given it.")
    values = {"text": clip(figure.text, 100), "role": figure.role, "instead_of": figure.instead_of}
    return f"{sentence % {'subject': _named(figure.subject), **values}} {figure.note}".strip()


def _named(subject: str) -> str:
    names = {INPUT: _("the input"), PROMPT: _("the prompt"), PERSON: _("a person's correction")}
    return names.get(subject, clip(subject, 200))


def _in_the_answer(run: Run, text: str) -> Traced | None:
    """If it stands there several times, one without a source matters most."""
    asked = next((figure for figure in find(text) if figure.text == text), None)
    if asked is None:
        return None
    same = {figure.start for figure in find(run.output[: tracing.MAX_ANSWER_CHARACTERS]) if asked.equals(figure)}
    traced = [figure for figure in tracing.trace(run, run.output) if figure.start in same] if same else []
    return min(traced, key=lambda figure: figure.status != Status.UNSOURCED, default=None)


def _course(followed: Followed) -> str:
    step = followed.lost or next(iter(followed.steps), None)
    if step is None and followed.unseen:
        sentence = _("“%(text)s” is in nothing that can be read of this chain, but a part of it cannot be read.")
    elif step is None:
        sentence = _("No role of this chain was given “%(text)s”, and none wrote it.")
    elif followed.in_answer and step.was_given:
        sentence = _("“%(text)s” is in the answer. %(role)s had it first, from %(subject)s.")
    elif followed.in_answer and followed.unseen:
        sentence = _("“%(text)s” is in the answer. Where %(role)s got it cannot be told.")
    elif followed.in_answer:
        sentence = _("“%(text)s” is in the answer. %(role)s wrote it first, without having been given these words.")
    elif followed.lost is None:
        sentence = _("“%(text)s” is not in the answer. %(role)s had it, but what became of it cannot be told.")
    else:
        sentence = _why_lost(step)
    where = {"role": step.run.role.name, "subject": _named(step.subject)} if step else {}
    return sentence % {"text": clip(followed.text, 100), **where}


def _why_lost(step: Sighting) -> str:
    if step.call and step.call.state == ToolCall.State.ERROR:
        return _("“%(text)s” is not in the answer: %(role)s tried %(subject)s, and that failed.")
    if step.is_unchanged_page:
        return _("“%(text)s” is not in the answer: %(role)s read %(subject)s, and nothing had changed there.")
    if step.subject == PROMPT:
        return _(
            "“%(text)s” is not in the answer. The prompt or sources of %(role)s name it, but nothing that was read."
        )
    if step.passed_on:
        return _("“%(text)s” is not in the answer: %(role)s wrote it down, but no later role was given it.")
    return _("“%(text)s” is not in the answer: %(role)s had it, and did not pass it on in these words.")
