"""The `fleetdash` command: Django's own, with the exit codes that the manual promises."""

import gc
import io
import os
import sys

from apps.core.loading import freeze_gc

BAD_USAGE = 2
YOUNG_OBJECTS = 50_000  # at the default of 700, the collector runs many times over one import or batch of spans

COMMANDS = {
    "Start here": ("demo", "init", "apply", "up"),
    "Work with fleets": ("run", "why", "replay", "test", "export", "token", "link"),
    "Operate": ("doctor", "migrate", "backup", "restore", "rekey"),
    "Run the parts separately": ("web", "worker", "scheduler", "health"),
}


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    _leave_ascii_locale()
    _print_utf8()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleetdash.settings")
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command in ("version", "--version"):
        from importlib.metadata import version

        print(f"fleetdash {version('fleetdash')}")
        return
    if command == "demo":
        _set_demo_apart()

    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import django

        with freeze_gc():
            django.setup()
    except ImproperlyConfigured as error:
        print(f"fleetdash: {error}", file=sys.stderr)
        sys.exit(BAD_USAGE)
    _refuse_unknown(command)
    if command in ("help", "--help", "-h") and len(sys.argv) <= 2:
        _print_help()
    else:
        execute_from_command_line(["fleetdash", *sys.argv[1:]])


def _print_utf8() -> None:
    """Whatever the locale says: a fleet's texts hold any character, and `export` must print what `apply` reads."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _leave_ascii_locale() -> None:
    """There, arguments, variables and file names lose their accents. Python's UTF-8 mode can only be set at a start."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})


def _print_help() -> None:
    from django.core.management import get_commands, load_command_class

    print("Usage: fleetdash COMMAND [OPTIONS]")
    for heading, names in COMMANDS.items():
        print(f"\n{heading}")
        for name in names:
            summary = load_command_class(get_commands()[name], name).help.split(". ")[0].removesuffix(".")
            print(f"  {name:<11}{summary}")
    print("\n`fleetdash help COMMAND` gives its options. Django's commands work too: `fleetdash help --commands`.")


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
