"""Keeps a run's history inside the model's context window, by clearing tool results.

Sizes are in characters. The service's own counts, in a reply's usage or in its refusal, give the scale.
"""

from bisect import bisect_right

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.core.text import as_text
from apps.llm.failures import ErrorKind, share_that_fits
from apps.llm.replies import text_of
from apps.runs import transcript
from apps.runs.journal import Journal
from apps.runs.models import Setup, Step
from apps.runs.transcript import Entry

Kind = Step.Kind

# Generous, since a guess that is too high clears what would have fitted, and one that is too low costs nothing.
CHARACTERS_PER_TOKEN = 4
SUMMARY_INPUT_CHARACTERS = 300_000
SHORT_RESULT_CHARACTERS = 1000  # never cleared: ids and confirmations are small, and cannot be asked for again
UNREAD = "unread"  # the tag of a clearing that cut results before the model had read them
_SHARE_IF_UNTOLD = 0.6
_FILL = 0.8  # of the room, since characters are a rough measure
_FILL_WITH_READ_RESULTS = 0.5  # each clearing empties the prompt cache, so it makes room for many turns


def clear_ahead(journal: Journal, setup: Setup, *, room: int) -> None:
    """Clears results if the next request would have more tokens than there is room for."""
    if (tokens := _estimated_tokens(journal.history, setup)) > room:
        _clear(journal, setup, share=room / tokens)


def was_too_long(journal: Journal) -> bool:
    return bool(_refusals(journal))


def clear_after_refusal(journal: Journal, setup: Setup) -> bool:
    """Whether clearing could make enough room."""
    return _clear(journal, setup, share=_refusals(journal)[0])


def is_worth_summarising(journal: Journal) -> bool:
    """Whether the model is sent more than a summary and this run's own task."""
    steps = (entry.step for entry in transcript.entries(journal.history) if entry.step.kind != Kind.SUMMARY)
    return any(step.kind != Kind.PROMPT or step.run_id != journal.run.id for step in steps)


def as_prose(journal: Journal, steps: list[Step]) -> str:
    """What a summary is written from. It shrinks with each request that was too long."""
    if not (shares := _refusals(journal)):
        return transcript.as_prose(steps, limit=SUMMARY_INPUT_CHARACTERS)
    limit: float = _size(transcript.entries(steps))
    for share in shares:
        limit = min(limit * share * _FILL, SUMMARY_INPUT_CHARACTERS)
    return transcript.as_prose(steps, limit=int(limit))


def _refusals(journal: Journal) -> list[float]:
    """For each request that has just been too long, the share of it that would have fitted."""
    messages = [text_of(step.content) for step in journal.failures if step.tag == ErrorKind.TOO_LONG]
    return [share_that_fits(message) or _SHARE_IF_UNTOLD for message in messages]


def _estimated_tokens(history: list[Step], setup: Setup) -> int:
    for at in reversed(range(len(history))):
        if history[at].kind in (Kind.CLEARING, Kind.SUMMARY):
            break
        if tokens := history[at].context_tokens:
            added = [step for step in history[at + 1 :] if step.kind in (Kind.PROMPT, Kind.REPLY, Kind.RESULT)]
            return tokens + sum(len(as_text(step.content)) for step in added) // CHARACTERS_PER_TOKEN
    return (_setup_size(setup) + _size(transcript.entries(history))) // CHARACTERS_PER_TOKEN


def _clear(journal: Journal, setup: Setup, *, share: float) -> bool:
    """Clears results that the model has read, the oldest first, and then shortens those that it has not."""
    entries = transcript.entries(journal.history)
    size = _setup_size(setup) + _size(entries)
    room = size * share
    last_reply = max((at for at, entry in enumerate(entries) if entry.role == "assistant"), default=0)

    cleared = []
    for entry in _long_results(entries[:last_reply]):
        if size > room * _FILL_WITH_READ_RESULTS:
            cleared.append(entry)
            size -= _saving(entry, keep=0)
    cuts = [transcript.cut(entry, keep=0) for entry in cleared]

    shortened, keep = [], 0
    if (excess := size - room * _FILL) > 0:
        unread = _long_results(entries[last_reply:])
        keep = _most_to_keep(unread, excess)
        if keep < SHORT_RESULT_CHARACTERS:
            return False
        shortened = [entry for entry in unread if _saving(entry, keep=keep)]
        cuts += [transcript.cut(entry, keep=keep) for entry in shortened]

    sentences = [_("The history had outgrown the model's context window.")]
    if cleared:
        sentence = ngettext(
            "Cleared: {count:,} result that the model had read.",
            "Cleared: {count:,} results that the model had read.",
            len(cleared),
        )
        sentences.append(sentence.format(count=len(cleared)))
    if shortened:
        sentence = ngettext(
            "Cut to {keep:,} characters: {count:,} result that it had not read yet.",
            "Cut to {keep:,} characters: {count:,} results that it had not read yet.",
            len(shortened),
        )
        sentences.append(sentence.format(keep=keep, count=len(shortened)))
    tag = UNREAD if shortened else ""
    journal.note(Kind.CLEARING, "clear tool results", " ".join(sentences), details=cuts, tag=tag)
    return True


def _most_to_keep(results: list[Entry], excess: float) -> int:
    """The longest results give way first."""

    def saves_too_little(keep: int) -> bool:
        return sum(_saving(entry, keep=keep) for entry in results) < excess

    longest = max((len(entry.result) for entry in results), default=0)
    return bisect_right(range(longest), False, key=saves_too_little) - 1


def _long_results(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.role == "tool" and len(entry.result) > SHORT_RESULT_CHARACTERS]


def _saving(entry: Entry, *, keep: int) -> int:
    return max(len(entry.result) - len(transcript.shortened(entry.step, keep=keep)), 0)


def _size(entries: list[Entry]) -> int:
    return sum(len(entry.result if entry.role == "tool" else as_text(entry.content)) for entry in entries)


def _setup_size(setup: Setup) -> int:
    return len(setup.system) + sum(len(offer["description"] + as_text(offer["input_schema"])) for offer in setup.tools)
