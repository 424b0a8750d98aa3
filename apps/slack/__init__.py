"""What arrives from Slack, over HTTP or Socket Mode. `outbox` sends what goes there."""
