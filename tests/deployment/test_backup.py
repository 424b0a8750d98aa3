import gzip
import json
import subprocess
from collections import defaultdict

from tests.deployment.ledger import assert_totals_match_the_ledger
from tests.support.model_list import MODELS, page
from tests.support.outside import calls, says, tool
from tests.support.prepared import copy_database, install
from tests.support.product import eventually

VALUE = {"zebra": 1, "apple": {"ü": [0.1, None]}, "big": 2**70}  # not in the order that jsonb would give them
ENTER_PRICE = "from apps.llm.models import *; ModelPrice.objects.create(model='own', input='0.1', output=5)"
TURN_CODES_ON = """
from apps.accounts.models import User
User.objects.create_user("owner@example.com").authenticator_set.create(type="totp", data={"secret": "in the vault"})
"""


def build(product, outside):
    note = calls(
        tool("search_knowledge", query="refunds"),
        tool("memory_write", key="notes/a", value=VALUE),
        tool("handoff_note", text="Okapi"),
    )
    roles = {
        "a": outside.role("a", note, says("Noted."), memory={"write": "notes"}, knowledge="faq"),
        "b": outside.role("b", calls(tool("escalate", cause="Unsure.", recommendation="Look.")), tools=["escalate"]),
    }
    contract = {"handoff": "note", "producer": "a", "consumer": "b", "schema": {"text": "string"}}
    product.apply("crew", roles, handoffs=[contract])
    faq = {"files": ("help.md", b"# Refunds\nWithin 14 days.")}
    assert product.http.post("/api/v1/fleets/crew/knowledge/faq", files=faq).is_success


def rows_in(file):
    tables = defaultdict(list)
    for entry in map(json.loads, gzip.decompress(file.read_bytes()).splitlines()[2:-1]):
        if isinstance(entry, dict):
            table = entry
        else:
            tables[table["name"]].append(dict(zip(table["columns"], entry, strict=True)))
    return tables


def succeed(product, *arguments):
    result = product.command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_working_installation_moves_to_postgresql_and_back(installation, postgres, outside, tmp_path):
    first, second, third = installation(), installation(DATABASE_URL=postgres.create_database()), installation()
    files = [tmp_path / name for name in ("first", "second", "third")]
    outside.serve("/v1/models", page(*MODELS))
    server = install(first).serve()
    build(first, outside)
    succeed(first, "shell", "--command", ENTER_PRICE + TURN_CODES_ON)
    eventually(lambda: "The API lists" in first.command("doctor").stdout, "the list of models")
    early = first.finished(first.start("crew", "a", "Wombat"))
    saving = first.spawn("backup", files[0])
    while saving.poll() is None:
        first.finished(first.start("crew", "a"))
    assert (saving.returncode, files[0].stat().st_mode & 0o777) == (0, 0o600), first.log
    server.kill()

    succeed(second, "restore", files[0])
    succeed(second, "backup", files[1])
    succeed(third, "restore", files[1])
    succeed(third, "backup", files[2])
    assert rows_in(files[0]) == rows_in(files[1]) == rows_in(files[2])
    assert [len(rows_in(files[2])[table]) for table in ("llm_modellist", "llm_modelprice")] == [1, 1]
    assert len(rows_in(files[2])["mfa_authenticator"]) == 1
    assert (third.home / "secret-key").read_text() == (first.home / "secret-key").read_text()

    for moved in (second, third):
        assert_totals_match_the_ledger(moved)
        moved.http.headers["Authorization"] = first.http.headers["Authorization"]
        moved.environment["FLEETDASH_LEASE_SECONDS"] = "5"  # for the runs that were under way
        server = moved.serve()
        assert moved.fresh(early) == early
        assert json.dumps(moved.api("GET", "/fleets/crew/memory/entries/notes/a")["value"]) == json.dumps(VALUE)
        assert moved.finished(moved.start("crew", "a"))["status"] == "succeeded"
        assert "Within 14 days" in str(outside.requests["a"][-1].results[0])
        eventually(lambda moved=moved: not moved.api("GET", "/fleets/crew/runs?status=running")["items"])
        server.kill()
        search = "from apps.traces.search import *; print([str(s.run_id) for s in search_spans(1, 'wombat')])"
        assert early["id"] in succeed(moved, "shell", "--command", search)
        refused = moved.command("restore", files[0])
        assert (refused.returncode, "is not empty" in refused.stderr) == (1, True)


def test_a_slow_backup_holds_up_no_writer_and_sees_nothing_newer(installation, postgres, outside, tmp_path):
    for product in (install(installation()), installation(DATABASE_URL=postgres.create_database())):
        succeed(product, "migrate")
        server = product.serve()
        product.apply("crew", {"a": outside.role("a", says("Done."))})
        noise = json.dumps([hash(str(number)) for number in range(30_000)])  # more than a pipe holds
        product.finished(product.start("crew", "a", noise))
        command = [*product.program, "backup", "-"]
        with subprocess.Popen(command, env=product.environment, stdout=subprocess.PIPE) as saving:
            beginning = saving.stdout.read(1000)
            later = product.finished(product.start("crew", "a"))
            assert saving.poll() is None
            content = gzip.decompress(beginning + saving.stdout.read()).decode()
        assert (noise in content, later["id"] in content, later["trace_id"] in content) == (True, False, False)
        server.kill()


def test_a_damaged_file_changes_nothing_and_an_older_one_is_migrated(installation, tmp_path):
    old, new, file, damaged = installation(), installation(), tmp_path / "backup", tmp_path / "damaged"
    copy_database(to=old.home / "db.sqlite3")
    succeed(old, "token", "create", "kept")
    succeed(old, "migrate", "alerts", "zero")
    succeed(old, "backup", file)
    assert "exists" in old.command("backup", file).stderr
    whole = file.read_bytes()
    from_later = gzip.compress(gzip.decompress(whole).replace(b"0001_initial", b"9999_future", 1))
    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for content, cause in [(whole[:-1], "cut short"), (flipped, "damaged"), (b"", "damaged"), (from_later, "9999")]:
        damaged.write_bytes(content)
        result = new.command("restore", damaged)
        assert (result.returncode > 0, cause in result.stderr, "Traceback" in result.stderr) == (True, True, False)
    assert not (new.home / "db.sqlite3").exists()

    copy_database(to=new.home / "db.sqlite3")
    subprocess.run([*new.program, "restore", "-"], env=new.environment, input=whole, check=True)
    succeed(new, "migrate", "--check")
    assert "kept" in succeed(new, "token", "list")
