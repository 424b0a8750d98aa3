import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction

from apps.core import clock
from apps.core.errors import Conflict
from apps.fleets.models import Fleet
from apps.outbox import claims, sender, shares
from apps.outbox.carriers.base import Undelivered
from apps.outbox.models import Message
from apps.outbox.queueing import send_again
from tests.support.crew import TESTER
from tests.support.product import eventually


def in_a_thread(pool, work, *arguments):
    def run():
        try:
            work(*arguments)
        finally:
            connection.close()

    return pool.submit(run)


def test_a_key_makes_one_message_and_a_rollback_none(post):
    with transaction.atomic():
        post(slack="C1", key="undone")
        transaction.set_rollback(True)
    assert post("First", slack="C1") == post("Second", slack="C1")
    assert Message.objects.get().text == "First"


def test_it_backs_off_gives_up_and_can_be_sent_again(outside, post):
    message, waits = post(webhook=outside.serve("/hook", status=500)), []
    while message.status == "pending":
        with clock.travel(message.due_at):
            sender.send_due()
            message.refresh_from_db()
            waits.append(round((message.due_at - message.attempts.last().ended_at).total_seconds()))
    assert tuple(waits[:-1]) == claims.BACK_OFF_SECONDS
    assert message.status == "failed"

    outside.serve("/hook")
    send_again(message, actor=TESTER)
    with pytest.raises(Conflict):
        send_again(message, actor=TESTER)
    sender.send_due()
    message.refresh_from_db()
    assert (message.status, message.error) == ("sent", "")
    assert [bool(attempt.error) for attempt in message.attempts.all()] == [True] * claims.MAX_TRIES + [False]
    assert {visit.headers["webhook-id"] for visit in outside.visits["/hook"]} == {str(message.id)}


def test_a_dead_senders_message_is_taken_over_and_its_late_word_changes_nothing(outside, post, settings):
    stale = post(webhook=outside.serve("/hook"))
    assert claims.claim(stale)
    sender.send_due()
    assert outside.visits["/hook"] == []
    with clock.travel(timedelta(seconds=settings.FLEETDASH_LEASE_SECONDS + 1)):
        current = Message.objects.get()
        assert claims.claim(current)
        claims.record_failure(stale, Undelivered("Late.", permanent=True))
        assert not claims.record_part(stale)
        claims.record_sent(current)
    assert Message.objects.get().status == "sent"
    assert [attempt.error for attempt in current.attempts.all()] == [claims.INTERRUPTED, ""]


def test_a_message_that_keeps_killing_its_sender_is_given_up(post):
    message = post(slack="C1")
    for _ in range(claims.MAX_TRIES + 1):
        with clock.travel(message.due_at):
            claims.claim(message)
    assert (Message.objects.get().status, message.attempts.count()) == ("failed", claims.MAX_TRIES)


@pytest.mark.django_db(transaction=True)
def test_senders_that_race_send_each_message_once(outside, post):
    messages = [post(webhook=outside.serve("/hook"), key=str(n)) for n in range(10)]
    copies = [Message.objects.get(pk=message.pk) for message in messages for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for sending in [in_a_thread(pool, sender.send, copy) for copy in copies]:
            sending.result()
    assert sorted(visit.headers["webhook-id"] for visit in outside.visits["/hook"]) == sorted(
        str(message.id) for message in messages
    )


@pytest.mark.django_db(transaction=True)
def test_slow_receivers_keep_their_leases_and_hold_up_no_other_carrier(outside, slack, post, settings):
    settings.FLEETDASH_LEASE_SECONDS, answer = 2, threading.Event()
    for n in range(5):
        post(webhook=outside.serve("/hook", hold=answer), key=str(n))
    post(slack="C1")
    with ThreadPoolExecutor(5) as pool:
        senders = [in_a_thread(pool, sender.send_due, "webhook") for _ in range(5)]
        eventually(lambda: len(outside.visits["/hook"]) == shares.THREADS_PER_FLEET_AND_HOST)
        time.sleep(2.2)  # longer than a lease
        sender.send_due()
        meanwhile = (len(slack.posts), len(outside.visits["/hook"]), claims.due().count())
        answer.set()
    assert [sender.exception() for sender in senders] == [None] * 5
    assert meanwhile == (1, 2, 3)
    assert list(Message.objects.values_list("status", "attempt").distinct()) == [("sent", 1)]


@pytest.mark.django_db(transaction=True)
def test_a_receiver_that_hangs_holds_up_no_other_fleet_or_host(outside, post, settings):
    settings.FLEETDASH_PRIVATE_HOSTS = ["127.0.0.1", "localhost"]
    answer, quick = threading.Event(), outside.serve("/quick")
    for n in range(18):
        post(webhook=outside.serve("/hook", hold=answer), key=str(n))
    with ThreadPoolExecutor(shares.THREADS_PER_CARRIER) as pool:
        senders = [in_a_thread(pool, sender.send_due, "webhook") for _ in range(shares.THREADS_PER_CARRIER)]
        eventually(lambda: sum(not sending.done() for sending in senders) == shares.THREADS_PER_FLEET_AND_HOST)
        post(webhook=quick.replace("127.0.0.1", "localhost"), key="another host")
        other = Fleet.objects.create(slug="other", definition={"fleet": "other", "roles": {"a": {"prompt": "Go."}}})
        Message.objects.filter(pk=post(webhook=quick, key="another fleet").pk).update(fleet=other)
        sender.send_due()
        meanwhile = Message.objects.filter(status="sent").count()
        answer.set()
    assert (meanwhile, Message.objects.filter(status="sent").count()) == (2, 20)
