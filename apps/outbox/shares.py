"""Shares out a carrier's threads, so that a receiver that hangs holds up little besides its own messages."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db.models import Q

from apps.outbox.models import Message

THREADS_PER_CARRIER = 8
THREADS_PER_FLEET = 3
THREADS_PER_HOST = 4
THREADS_PER_FLEET_AND_HOST = 2


class Share(NamedTuple):
    key: Hashable
    threads: int
    messages: Q  # some that must wait while it is used up


_in_use: Counter[Hashable] = Counter()
_counting = threading.Lock()


@contextmanager
def take(message: Message) -> Iterator[Share | None]:
    """Holds a thread of each of the message's shares. If one of them is used up, it holds none and gives that one."""
    shares = _shares_of(message)
    with _counting:
        used_up = next((share for share in shares if _in_use[share.key] >= share.threads), None)
        taken = [] if used_up else [share.key for share in shares]
        _in_use.update(taken)
    try:
        yield used_up
    finally:
        with _counting:
            _in_use.subtract(taken)


def _shares_of(message: Message) -> list[Share]:
    of_fleet, to_address = Q(fleet=message.fleet_id), Q(address=message.address)
    shares = [Share((message.carrier, message.fleet_id), THREADS_PER_FLEET, of_fleet)]
    if message.carrier == Message.Carrier.WEBHOOK:  # the others have one server for everybody
        host = message.recipient
        if "${" not in host:  # a secret may stand for another host in each fleet
            shares.append(Share(host, THREADS_PER_HOST, to_address))
        shares.append(Share((message.fleet_id, host), THREADS_PER_FLEET_AND_HOST, of_fleet & to_address))
    return shares
