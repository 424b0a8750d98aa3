import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from tests.demo.process import Demo

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_the_demo_away_from_the_checkout(tmp_path, monkeypatch):
    """It is built from what .dockerignore lets through, and installed with only the dependencies that it declares."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in re.findall("^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    pip = [venv / "bin/pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([*pip, "wheel", "--no-deps", source], check=True)
    subprocess.run([*pip, "install", "-c", source / "constraints.txt", *tmp_path.glob("*.whl")], check=True)
    shutil.rmtree(source)

    demo = Demo(tmp_path)
    demo.program = [venv / "bin/fleetdash"]
    try:
        version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
        assert demo.command("--version").stdout == f"fleetdash {version}\n"
        assert demo.command("init").returncode == 0
        demo.start_up()
        demo.settle()
        scan, briefing = demo.runs("competitor-watchlist-scan")[-1], demo.runs("competitive-briefing-writer")[-1]
        assert (briefing["status"], briefing["trace_id"]) == ("succeeded", scan["trace_id"])

        with httpx2.Client(base_url=demo.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
            browser.get(demo.link)
            pages = [browser.get(path) for path in ("/fleets/competitor-watchlist/", f"/runs/{scan['id']}/", "/admin/")]
            assert [(page.status_code, page.history) for page in pages] == [(200, [])] * 3
            assets = {path for page in pages for path in re.findall(r'"(/static/[^"]+)"', page.text)}
            assert {".css", ".js"} <= {Path(urlsplit(path).path).suffix for path in assets}
            for path in assets:
                asset = browser.get(path)
                assert (asset.status_code, "max-age" in asset.headers["Cache-Control"]) == (200, True), path
                assert browser.get(path, headers={"If-None-Match": asset.headers["ETag"]}).status_code == 304
        assert "Traceback" not in demo.log
    finally:
        demo.close()
