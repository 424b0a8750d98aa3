"""Runs a program on the real libraries, as a recipe says, and cut off from everything but this test's servers."""

import subprocess
from pathlib import Path

from apps.traces.recipes import RECIPES

HERE = Path(__file__).parent
BIN = HERE.parents[1] / ".venv-integrations" / "bin"
PLACE_FOR_CODE = "# The recipe's code goes here."

NO_REPORTING = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
}


def run(recipe_key, program, *, home, model_url, proxy_url, url, token, **variables):
    """It inherits nothing. A request to any other host goes to `proxy_url`, and no further."""
    recipe = RECIPES[recipe_key]
    source = (HERE / "programs" / program).read_text()
    assert not recipe.code or PLACE_FOR_CODE in source
    (home / "program.py").write_text(source.replace(PLACE_FOR_CODE, recipe.code))
    environment = {
        "PATH": f"{BIN}:/usr/bin:/bin",
        **dict.fromkeys(["HOME", "TMPDIR"], str(home)),
        **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], proxy_url),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
        "ANTHROPIC_API_KEY": "scripted",
        "ANTHROPIC_BASE_URL": model_url,
        **NO_REPORTING,
        **recipe.variables(url, token),
        **variables,
    }
    command = [*recipe.launcher.split(), "python", "program.py"]
    return subprocess.run(
        command, env=environment, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240
    )
