"""How replies and diffs are read."""

import pytest

from apps.evidence import diffs, failed_replies


@pytest.mark.parametrize(
    "reply",
    [
        {"ok": False, "error": "missing_scope", "needed": "channels:read"},
        {"success": False, "meldung": "Schlüssel abgelaufen"},
        {"error": {"code": 401, "message": "Bad key"}, "request_id": "r-1"},
        {"data": {"issues": None}, "errors": [{"message": "Forbidden", "path": ["issues"]}]},
        {"status": "error", "message": "Quota used up", "results": []},
        {"status": "REQUEST_DENIED", "error_message": "Billing is off", "results": []},
        {"statusCode": 503, "message": "Later"},
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "Locked"}},
        [{"errorCode": "INVALID_SESSION_ID", "message": "Session expired"}],
        {"statusCode": 401, "body": '{"message": "Unauthorized"}'},
        {"Fault": {"Error": [{"Message": "An application error", "code": "10000"}]}, "time": "06:00"},
        {"éxito": False, "mensaje": "Clave caducada", "datos": []},
        {"Envelope": {"Body": {"Fault": {"faultcode": "soap:Server", "faultstring": "Zertifikat abgelaufen"}}}},
        {"TrackReply": {"HighestSeverity": "ERROR", "Notifications": [{"Message": "Sign-in failed"}]}},
        {"Info": {"Code": "ConversionException", "Message": "Could not convert it."}, "Value": None},
        {"code": 40104, "msg": "access token invalid", "data": {}},
        "Error: the key is not valid",
    ],
)
def test_a_reply_that_says_that_it_failed(reply):
    assert failed_replies.complaint(reply)


@pytest.mark.parametrize(
    "reply",
    [
        {"ok": True, "error": None, "items": []},
        {"errcode": 0, "errmsg": "ok"},
        {"id": 7, "status": "failed", "error": "Card declined"},
        {"job": "nightly export", "error": "Disk full"},
        {"errors": [{"id": 1, "title": "TypeError in checkout"}], "total": 1},
        {"errors": 3, "requests": 900},
        {"data": {"issues": [{"title": "One"}]}, "errors": [{"message": "One field is deprecated"}]},
        [{"ticket": "T-1", "error": "Cannot sign in"}],
        {"code": 1001, "msg": "all is well", "data": {"on_hand": 860}},
        {"payment": {"status": "failed", "reason": "Card declined"}},
        {"response": {"id": 7, "status": "failed"}},
        {"severity": "error", "host": "db-2", "message": "Disk full"},
        "Error handling is described in chapter two.",
    ],
)
def test_a_reply_that_only_holds_such_a_word(reply):
    assert failed_replies.complaint(reply) is None


@pytest.mark.parametrize(
    ("before", "after", "is_news"),
    [
        ("Besucher bisher: 48.210", "Besucher bisher: 48.977", False),
        ("Updated on Monday, 7 December 2026", "Updated on Tuesday, 15 December 2026", False),
        ("Posted 3 hours ago", "Posted 2 days ago", False),
        ("Build 4f2a9c", "Build 77b01e", False),
        ("We deliver on evrey working day of the year.", "We deliver on every working day of the year.", False),
        ("Pro: 49 €", "Pro: 59 €", True),
        ("| Seats | 10 |", "| Seats | 5 |", True),
        ("| Audit log | ✗ |", "| Audit log | ✓ |", True),
        ("The smallest order that we take is 200 cartons.", "The smallest order that we take is 400 cartons.", True),
        ("Carriage is free in the region.", "Carriage is charged in the region.", True),
    ],
)
def test_which_changed_lines_are_news(before, after, is_news):
    assert bool(diffs.news(f"@@ Notices @@\n Context\n-{before}\n+{after}")) == is_news
