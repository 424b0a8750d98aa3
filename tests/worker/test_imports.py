import subprocess
import sys

ON_DEMAND = {"anthropic", "celpy", "fido2", "google", "jsonschema", "mcp", "prometheus_client", "re2", "slack_sdk"}


def test_pages_and_the_scheduler_load_no_heavy_library_before_it_is_needed():
    script = (
        "import sys, django; django.setup();"
        "import fleetdash.urls, apps.worker.scheduler, apps.worker.tasks, apps.slack.socket_mode; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "apps.dashboard.urls" in loaded
    assert ON_DEMAND.intersection(loaded) == set()
