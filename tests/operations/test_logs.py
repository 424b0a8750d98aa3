import json
import logging

from apps.privacy.logs import JsonFormatter, MaskingFormatter
from apps.web.content import Page
from apps.web.pages import PageReader
from tests.support.outside import calls, says, tool


def test_a_line_from_a_tool_s_thread_names_its_run_and_holds_no_secret(crew, outside, monkeypatch, caplog):
    def read(reader, url, *_):
        logging.getLogger("some.library").error("It failed", exc_info=RuntimeError('no "luck" with hunter2000'))
        return Page(url, "", "A page.")

    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "hunter2000")
    monkeypatch.setattr(PageReader, "read", read)
    crew.apply({"a": outside.role("a", calls(tool("fetch_page", url=outside.url)), says("No."), tools=["fetch_page"])})
    caplog.handler.setFormatter(JsonFormatter())
    run = crew.run("a")
    logging.getLogger("apps").error("Later")

    *_, failure, later = map(json.loads, caplog.text.splitlines())
    assert (failure["run_id"], failure["trace_id"], failure["role"]) == (str(run.id), run.trace_id, "a")
    assert 'no "luck" with ${KEY}' in failure["exception"]
    assert "run_id" not in later

    caplog.handler.setFormatter(MaskingFormatter())
    run = crew.run("a")
    assert f"run_id={run.id} trace_id={run.trace_id}" in caplog.text
