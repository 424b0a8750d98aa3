"""The API's list of models, served as the real one is."""

from apps.llm import listing
from apps.llm.catalog import EFFORTS


def entry(id, *, window=1_000_000, output=128_000, efforts=EFFORTS, adaptive=True):
    effort = {"supported": bool(efforts)} | {level: {"supported": level in efforts} for level in EFFORTS}
    thinking = {"supported": True, "types": {"adaptive": {"supported": adaptive}}}
    return {
        "type": "model",
        "id": id,
        "display_name": id,
        "created_at": "2026-10-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": window,
        "max_tokens": output,
        "capabilities": {"effort": effort, "thinking": thinking},
    }


def page(*entries, has_more=False):
    return {"data": list(entries), "has_more": has_more, "first_id": entries[0]["id"], "last_id": entries[-1]["id"]}


MODELS = [
    entry("claude-sonnet-5-6"),
    entry("claude-sonnet-5-5"),
    entry("claude-haiku-5-5"),
    entry("claude-opus-4-5-20251101", window=200_000, output=64_000, efforts=EFFORTS[:3], adaptive=False),
    entry("claude-haiku-4-5-20251001", window=200_000, output=64_000, efforts=(), adaptive=False),
    entry("claude-sonnet-4-20250514", window=200_000, output=64_000, efforts=(), adaptive=False),
]


def fetch_list(outside, *entries):
    outside.serve("/v1/models", page(*entries or MODELS))
    listing.refresh()
