import json
import sys
import threading
import tomllib

import pytest
from django.conf import settings

from apps.engine import triggers
from apps.fleets import definitions, extensions
from apps.operations import checkup
from fleetdash import extend
from tests.support.crew import TESTER, Crew, drain
from tests.support.outside import by_turn, calls, says, tool

EXAMPLE = settings.RESOURCES / "examples" / "extension"


@pytest.fixture(autouse=True)
def _fresh_registry(monkeypatch):
    monkeypatch.setattr(extensions, "_tools", {})
    monkeypatch.setattr(extensions, "_hooks", {})
    extensions.load.cache_clear()


@pytest.fixture
def returns_desk(db, outside, tmp_path, monkeypatch):
    """The example package, with the metadata that installing it writes, beside a package that is broken."""
    [(group, points)] = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"].items()
    lines = [f"[{group}]", "broken = no_such_module", *(f"{name} = {target}" for name, target in points.items())]
    (metadata := tmp_path / "shop_tools-1.0.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: shop-tools\nVersion: 1.0.0\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for folder in (tmp_path, EXAMPLE):
        monkeypatch.syspath_prepend(folder)
    definitions.apply_file((EXAMPLE / "fleet.yaml").read_bytes(), actor=TESTER)

    def ask(**input):
        outside.scripts[""] = by_turn(calls(tool("deadline", **input)), says("Done."))
        return Crew("returns").run("returns-desk")

    yield ask
    sys.modules.pop("shop_tools", None)


@pytest.fixture
def use(crew, outside):
    def use(function, **spec):
        script = calls(tool("own")), says("Done.")
        crew.apply(
            {"agent": outside.role("agent", *script, tools=["own"])}, tools={"own": {"python": function, **spec}}
        )
        return crew.run("agent"), outside.requests["agent"][-1].results[0]

    return use


def test_the_examples_tool_is_described_by_its_signature_and_gets_typed_arguments(returns_desk, outside, caplog):
    assert returns_desk(delivered="2026-12-05", country="CH").status == "succeeded"
    offered, [result] = outside.requests[""][0].tools["deadline"], outside.requests[""][1].results
    assert offered["description"] == "The last day on which an order can be sent back."
    assert offered["input_schema"]["required"] == ["delivered", "country"]
    assert offered["input_schema"]["properties"]["country"]["description"] == "Two letters, such as CH."
    assert json.loads(result["content"]) == {"last_day": "2026-12-21"}
    assert [record.message for record in caplog.get_records("setup")] == ["The extension broken could not be loaded"]


@pytest.mark.parametrize(
    ("delivered", "fault", "error"), [("2026-12-05", "tool_failed", "not deliver to US"), ("soon", "bad_call", "date")]
)
def test_the_examples_tool_can_say_no(returns_desk, delivered, fault, error):
    call = returns_desk(delivered=delivered, country="US").calls.get()
    assert call.fault == fault
    assert error in call.error


def test_the_examples_hook_asks_a_person(returns_desk):
    run = returns_desk(delivered="2026-12-05", country="CH", plan="plus")
    assert (run.status, run.approvals.get().hooks) == ("waiting", ["plus-plan"])


@pytest.mark.parametrize(
    ("body", "error"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (sys.exit, "SystemExit"), (object, "Unable to serialize")],
)
def test_a_tool_that_crashes_is_a_tool_error(use, body, error):
    extend.tool(name="crash")(lambda: body())
    run, result = use("crash")
    assert (run.status, result["is_error"]) == ("succeeded", True)
    assert error in result["content"]


def test_a_tool_that_is_not_installed_is_a_tool_error(use):
    assert "No installed extension offers the tool 'absent'" in use("absent")[1]["content"]


def test_a_tool_that_hangs_times_out(use):
    release = threading.Event()
    extend.tool(name="hang")(lambda: release.wait(30))
    assert use("hang", timeout="1s")[1]["content"] == "own gave no answer within 1 s."
    release.set()


def test_a_retried_run_gives_a_tool_the_same_idempotency_key(use):
    keys = []
    extend.tool(name="charge")(lambda: keys.append(extend.idempotency_key()))
    triggers.retry(use("charge")[0], actor=TESTER)
    drain()
    use("charge")
    assert keys[0] == keys[1] != keys[2]


def test_a_function_that_cannot_be_a_tool_or_a_hook_is_refused_at_once():
    async def waits() -> None: ...
    def untyped(order): ...
    def unnamed(*orders: str): ...
    def twice(): ...

    for function, error in [(waits, "is async"), (untyped, "needs a name and a type"), (unnamed, "needs a name")]:
        with pytest.raises(TypeError, match=error):
            extend.tool(function)
    with pytest.raises(TypeError, match="is async"):
        extend.hook(waits)
    extend.tool(twice)
    with pytest.raises(ValueError, match="'twice' is taken"):
        extend.tool(twice)


def test_apply_and_doctor_say_which_names_no_extension_offers(returns_desk):
    text = (EXAMPLE / "fleet.yaml").read_text()
    assert definitions.apply_file(text, actor=TESTER).changes == []

    misspelt = text.replace("python: ", "python: x")
    warnings = [line for line in definitions.apply_file(misspelt, actor=TESTER).changes if line.startswith("Warning")]
    assert len(warnings) == text.count("python: ")
    assert all("no installed extension offers" in line and "Did you mean" in line for line in warnings)
    assert [each.state for each in checkup.examine() if each.subject == "Extensions"] == ["fault"]
