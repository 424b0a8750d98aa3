"""Sending Slack posts, webhooks and mail, with retries. Start at `sender.py`."""
