"""The `fleetdash` command: Django's own, with the exit codes that the manual promises."""

import os
import sys

BAD_USAGE = 2


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleetdash.settings")
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command == "demo":
        _set_demo_apart()

    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import django

        django.setup()
    except ImproperlyConfigured as error:
        print(f"fleetdash: {error}", file=sys.stderr)
        sys.exit(BAD_USAGE)
    _refuse_unknown(command)
    execute_from_command_line(["fleetdash", *sys.argv[1:]])


def _set_demo_apart() -> None:
    """The settings choose the data folder and the services, so they must know before the command is parsed."""
    os.environ["FLEETDASH_DEMO"] = "true"
    os.environ["FLEETDASH_DEMO_LIVE"] = str("--live" in sys.argv)
    for name in [name for name in os.environ if name.startswith(("SLACK_", "EMAIL_"))]:
        del os.environ[name]  # its alerts must reach no real channel or mailbox


def _refuse_unknown(command: str) -> None:
    from django.core.management import get_commands

    from apps.core.text import did_you_mean

    known = [*get_commands(), "help", "version"]
    if not command.startswith("-") and command not in known:
        print(f"fleetdash: unknown command {command!r}.{did_you_mean(command, known)}", file=sys.stderr)
        sys.exit(BAD_USAGE)
