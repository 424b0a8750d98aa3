"""Slack's side of the wire: its Web API on the scripted outside world, and the events that it sends."""

from tests.support.outside import Raw

OK = Raw({"ok": True})
SIGNING_SECRET = "scripted-signing-secret"
BOT_TOKEN = "xoxb-scripted-token"


class Slack:
    def __init__(self, outside):
        self.outside, self.url = outside, f"{outside.url}/slack/"
        self.answers = []  # for the next posts; after them, all is well
        outside.serve("/slack/chat.postMessage", lambda _: self.answers.pop(0) if self.answers else OK)
        outside.serve("/slack/chat.postEphemeral", lambda _: OK)
        outside.serve("/slack/chat.update", lambda _: OK)
        app = {"team": "Acme", "team_id": "T1", "user": "fleetdash", "user_id": "UBOT"}
        outside.serve("/slack/auth.test", {"ok": True, **app})

    def knows(self, email, **fields):
        """What `users.info` says of whoever presses next."""
        user = {"id": "U1", "team_id": "T1", "is_email_confirmed": True, "profile": {"email": email}, **fields}
        self.outside.serve("/slack/users.info", {"ok": True, "user": user})

    def sent_to(self, method):
        return [visit.json for visit in self.outside.visits[f"/slack/{method}"]]

    @property
    def posts(self):
        return [visit.json for visit in self.outside.visits["/slack/chat.postMessage"]]

    @property
    def texts(self):
        return [post["text"] for post in self.posts]


def refusal(code, status=200, **headers):
    return Raw({"ok": False, "error": code}, status, headers=headers)


def mention(text="<@UBOT> What changed?", ts="1700000000.000010", **fields):
    event = {"type": "app_mention", "user": "U1", "channel": "C1", "text": text, "ts": ts, **fields}
    return {"type": "event_callback", "event_id": f"Ev{ts}", "event": event, "authorizations": [{"user_id": "UBOT"}]}


def press(action, value, at="1700000001.000001", post="1700000000.000020"):
    return {
        "type": "block_actions",
        "user": {"id": "U1", "team_id": "T1"},
        "container": {"type": "message", "channel_id": "C1", "message_ts": post},
        "actions": [{"type": "button", "action_id": action, "value": str(value), "action_ts": at}],
    }
