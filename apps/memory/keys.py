"""Keys are paths, and a namespace covers whole segments of them."""

from collections.abc import Iterable

from django.db.models import Q
from django.db.models.functions import Left
from django.db.models.lookups import Exact

from apps.core.errors import Invalid
from apps.core.text import clip
from apps.memory.models import MAX_KEY_LENGTH


def check(key: str) -> None:
    if len(key) > MAX_KEY_LENGTH:
        raise Invalid(f"The key {clip(key, 60)!r} is longer than {MAX_KEY_LENGTH} characters.")
    if any(segment.strip() in ("", ".", "..") for segment in key.split("/")) or "\n" in key:
        raise Invalid(f"{key!r} is not a key. A key is a path such as namespace/topic/name, with no empty part.")


def covers(namespace: str, key: str) -> bool:
    return key == namespace or key.startswith(f"{namespace}/")


def any_covers(namespaces: Iterable[str], key: str) -> bool:
    return any(covers(namespace, key) for namespace in namespaces)


def starting_with(prefix: str) -> Q:
    # Not `startswith`, which ignores case on SQLite.
    return Q(Exact(Left("key", len(prefix)), prefix)) if prefix else Q()


def within(*namespaces: str) -> Q:
    condition = Q(pk__in=[])
    for namespace in namespaces:
        condition |= Q(key=namespace) | starting_with(f"{namespace}/")
    return condition
