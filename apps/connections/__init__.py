"""Setting and testing the model's key, Slack and mail in the browser. `apps.vault.connections` reads what is set."""
