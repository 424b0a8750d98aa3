"""A rubric, and a scripted judge's answer."""

import json

from tests.support.outside import says

GROUNDED = {"name": "grounded", "judge": "You play judge. Every claim has a source."}


def rules(verdict, reason="Because.", **options):
    return says(json.dumps({"reason": reason, "verdict": verdict}), **options)
