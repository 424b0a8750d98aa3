from datetime import timedelta

from apps.core import clock
from apps.engine import controls
from apps.engine.execution import execute
from apps.runs.serializers import describe
from tests.support.crew import TESTER, claim_next, drain, tick
from tests.support.outside import api_error, calls, says, tool


def delegate(*roles, task="Look at invoice 4711."):
    return calls(*[tool("delegate", role=role, task=task) for role in roles])


def write(key, value):
    return calls(tool("memory_write", key=key, value=value))


def test_a_specialist_sees_only_its_task_and_only_its_answer_returns(crew, outside):
    crew.apply(
        {
            "router": outside.role("router", delegate("b"), says("Done."), delegates=["b"], tools=["fetch_page"]),
            "b": outside.role(
                "b",
                write("n/a", "PRIVATE"),
                says("Answer."),
                description="Knows bills.",
                model="claude-haiku-4-5",
                memory={"write": ["n"]},
            ),
        },
        limits={"max_parallel_runs": 1},
    )
    router = crew.run("router", "HISTORY")
    asked, answered = outside.requests["router"]
    specialist = outside.requests["b"][0]
    assert "- b: Knows bills." in asked.tools["delegate"]["description"]
    assert (specialist.text, specialist.body["model"]) == ("Look at invoice 4711.", "claude-haiku-4-5")
    assert "fetch_page" not in specialist.tools
    assert answered.results[0]["content"] == "Answer."
    assert "PRIVATE" not in answered.text
    [shown] = describe([router])
    assert (shown["usage"]["input_tokens"], shown["total_usage"]["input_tokens"]) == (200, 400)
    assert crew.runs("b")[0].trace_id == router.trace_id


def test_inherit_gives_the_callers_tools(crew, outside):
    crew.apply(
        {
            "a": outside.role("a", delegate("b"), says("Done."), delegates=["b"], tools=["fetch_page"]),
            "b": outside.role("b", tools="inherit"),
        }
    )
    crew.run("a")
    assert list(outside.requests["b"][0].tools) == ["fetch_page"]


def test_a_circle_ends_at_the_depth_limit(crew, outside):
    crew.apply(
        {"a": outside.role("a", delegate("a"), says("Done."), delegates=["a"])}, limits={"max_delegation_depth": 2}
    )
    root = crew.run("a")
    assert [run.status for run in crew.runs("a")] == ["succeeded"] * 3
    assert (crew.runs("a")[-1].calls.get().fault, root.unrecovered) == ("depth_exceeded", 1)


def test_an_unlisted_role_and_a_failed_specialist_are_tool_errors(crew, outside):
    crew.apply(
        {
            "a": outside.role("a", delegate("c", "b"), says("Done."), delegates=["b"]),
            "b": outside.role("b", api_error(400, "invalid_request_error", "Too long.")),
            "c": outside.role("c"),
        }
    )
    assert crew.run("a").status == "succeeded"
    unlisted, failed = outside.requests["a"][-1].results
    assert (unlisted["is_error"], failed["is_error"], crew.runs("c")) == (True, True, [])
    assert "Too long." in failed["content"]


def test_writes_flow_down_at_once_up_on_success_and_out_only_from_the_root(crew, outside):
    read = lambda key: calls(tool("memory_read", key=key))  # noqa: E731
    memory = {"write": ["n"]}
    script = [write("n/down", "from a"), delegate("b"), read("n/up"), api_error(400, "invalid_request_error")]
    crew.apply(
        {
            "a": outside.role("a", *script, delegates=["b"], memory=memory),
            "b": outside.role("b", read("n/down"), write("n/up", "from b"), says("Done."), memory=memory),
        }
    )
    assert crew.run("a").status == "failed"
    assert outside.requests["b"][1].results[0]["content"] == "from a"
    assert outside.requests["a"][3].results[0]["content"] == "from b"
    assert not crew.fleet.memory_entries.exists()


def test_cancelling_a_caller_cancels_its_whole_tree(crew, outside):
    crew.apply({"a": outside.role("a", delegate("a"), says("Done."), delegates=["a"])})
    root = crew.start("a")
    execute(claim_next())
    execute(claim_next())
    controls.cancel(root, actor=TESTER)
    assert [run.status for run in crew.runs("a")] == ["cancelled"] * 3
    assert not [span for run in crew.runs("a") for span in crew.spans(run, status="running")]


def test_a_sub_agent_gets_no_more_time_than_its_caller_has_left(crew, outside):
    crew.apply(
        {"a": outside.role("a", delegate("b"), says("Done."), delegates=["b"], timeout="1m"), "b": outside.role("b")}
    )
    crew.start("a")
    execute(claim_next())
    assert claim_next().run.deadline == crew.runs("a")[0].deadline


def test_a_caller_with_time_left_hears_that_its_sub_agent_timed_out(crew, outside):
    crew.apply(
        {"a": outside.role("a", delegate("b"), says("Done."), delegates=["b"]), "b": outside.role("b", timeout="5s")}
    )
    crew.start("a")
    execute(claim_next())
    claim_next()
    with clock.travel(timedelta(seconds=8)):
        tick()
        drain()
    assert [crew.runs(role)[0].status for role in "ab"] == ["succeeded", "timed_out"]
    assert "timed_out" in outside.requests["a"][-1].results[0]["content"]


def test_a_sub_agent_reads_its_own_write_although_a_sibling_committed_later(crew, outside):
    grant, read = {"write": ["n"]}, calls(tool("memory_read", key="n/k"))
    crew.apply(
        {
            "a": outside.role("a", delegate("b", "c"), says("A."), delegates=["b", "c"]),
            "b": outside.role("b", write("n/k", "b"), delegate("d"), read, says("B."), memory=grant, delegates=["d"]),
            "c": outside.role("c", write("n/k", "c"), says("C."), memory=grant),
            "d": outside.role("d"),
        }
    )
    crew.run("a")
    assert outside.requests["b"][-1].results[0]["content"] == "b"


def test_the_later_commit_wins_however_far_it_is_passed_up(crew, outside):
    grant = {"write": ["n"]}
    crew.apply(
        {
            "top": outside.role("top", delegate("a"), says("Top."), delegates=["a"]),
            "a": outside.role("a", delegate("b", "c"), says("A."), delegates=["b", "c"]),
            "b": outside.role("b", write("n/k", "b"), delegate("d"), says("B."), memory=grant, delegates=["d"]),
            "c": outside.role("c", write("n/k", "c"), says("C."), memory=grant),
            "d": outside.role("d"),
        }
    )
    crew.run("top")
    assert crew.fleet.memory_entries.get().version.value == "b"


def test_a_blank_task_starts_no_sub_agent(crew, outside):
    router = outside.role("router", delegate("b", task=" \n"), says("Done."), delegates=["b"])
    crew.apply({"router": router, "b": outside.role("b")})
    assert (crew.run("router").calls.get().fault, crew.runs("b")) == ("bad_call", [])
    assert "pattern" not in outside.requests["router"][0].tools["delegate"]["input_schema"]["properties"]["task"]
