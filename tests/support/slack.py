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
        outside.serve("/slack/auth.test", {"ok": True, "team": "Acme", "user": "fleetdash", "user_id": "UBOT"})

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
