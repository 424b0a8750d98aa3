from typing import Any

from apps.accounts import audit
from apps.core.errors import Refused
from apps.startup.commands import FleetdashCommand
from apps.vault import keys, store


class Command(FleetdashCommand):
    help = "Encrypts the stored keys and secrets under a new encryption key. It works while runs go on."

    def handle(self, **options: Any) -> None:
        if keys.in_environment():
            key, earlier = f"the first key of {keys.VARIABLE}", "Its other keys"
        else:
            keys.add_to_file()
            key, earlier = f"a new key, the first line of {keys.file()}", "Its other lines"
        count = store.encrypt_again()
        audit.record(audit.COMMAND_LINE, "encryption_key.rotate")
        self.stdout.write(f"Stored values that are now encrypted under {key}: {count}.")
        if left := store.unreadable():
            raise Refused(f"No key opens these, so they stay as they were: {'; '.join(each.label for each in left)}.")
        self.stdout.write(f"{earlier} are now needed only for earlier backups.")
