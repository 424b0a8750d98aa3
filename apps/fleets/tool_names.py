import re

from apps.core.text import digest

LONGEST = 64  # that the Messages API accepts


def names_for(key: str, own_names: list[str]) -> dict[str, str]:
    """Each tool's name as the Messages API accepts it. One that is too long or taken ends in a fingerprint."""
    fitted = {own: f"{key}__{re.sub(r'[^A-Za-z0-9_-]', '_', own)}" for own in own_names}
    taken = list(fitted.values())
    return {
        own: name
        if own and len(name) <= LONGEST and (name == f"{key}__{own}" or taken.count(name) == 1)
        else f"{name[: LONGEST - 7]}_{digest(own)[:6]}"
        for own, name in fitted.items()
    }


def belongs_to(listed: str, key: str, *, listing: bool) -> bool:
    """Whether a name in a role's `tools` is the fleet's tool `key`, or one of those that it is `listing`."""
    return listed == key or (listing and listed.startswith(f"{key}__"))
