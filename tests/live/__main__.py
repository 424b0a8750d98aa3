"""`make test-live`: runs the checks against the real model, with a real worker, in a data folder of their own."""

import argparse
import logging
import os
import shutil
import sys
import tempfile
from decimal import Decimal

import django

FAILED, NO_KEY = 1, 2


def parse_options():
    parser = argparse.ArgumentParser("make test-live", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("checks", nargs="*", help="the names of some checks; none means all")
    parser.add_argument("--model", default="claude-haiku-5-5", help="for every role and judge")
    parser.add_argument("--usd", type=Decimal, default=Decimal("0.25"), help="the budget of all checks together")
    parser.add_argument("--max-tokens", type=int, default=4000, help="of one reply")
    parser.add_argument("--seconds", type=int, default=300, help="for each check")
    return parser, parser.parse_args()


def run(parser, options):
    from django.core.management import call_command

    from apps.core import clock
    from apps.demo import stage
    from apps.demo.world import state
    from apps.llm.hosts import missing_credentials
    from apps.worker import components
    from tests.live.checks import CHECKS
    from tests.live.session import Session

    if unknown := set(options.checks) - CHECKS.keys():
        parser.error(f"there is no check {min(unknown)}. Choose from {', '.join(CHECKS)}.")
    if missing_credentials():
        print("Nothing was tested: the live checks call Claude, and need ANTHROPIC_API_KEY.", file=sys.stderr)
        return NO_KEY
    call_command("migrate", verbosity=0)
    state.found(clock.now())
    session = Session(options.model, options.usd, options.max_tokens, options.seconds)
    with stage.world(), components.worker(), components.scheduler():
        passed = session.run_checks({name: CHECKS[name] for name in options.checks or CHECKS})
        components.shutdown.set()
    return 0 if passed else FAILED


def main():
    parser, options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    home = tempfile.mkdtemp(prefix="fleetdash-live-")
    # As a demo, it uses no real installation's database, broker, Slack app or mail server.
    os.environ |= {"DJANGO_SETTINGS_MODULE": "fleetdash.settings", "FLEETDASH_HOME": home, "FLEETDASH_DEMO": "true"}
    django.setup()
    logging.disable(logging.INFO)
    status = run(parser, options)
    if status == FAILED:
        folder = django.conf.settings.FLEETDASH_HOME
        print(f"To see every step: FLEETDASH_HOME={folder} fleetdash up")
    else:
        shutil.rmtree(home)
    os._exit(status)  # a normal exit would wait for Celery's threads


if __name__ == "__main__":
    main()
