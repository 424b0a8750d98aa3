import os
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from apps.accounts.audit import SYSTEM
from apps.fleets import tokens
from apps.fleets.definitions import edit
from apps.fleets.models import ApiToken, Fleet

pytestmark = pytest.mark.django_db


def run(*arguments):
    output = StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=StringIO())
    return output.getvalue()


def exit_code(*arguments, saying):
    with pytest.raises(CommandError, match=saying) as caught:
        run(*arguments)
    return caught.value.returncode


def test_the_starter_applies_exports_and_is_never_overwritten(tmp_path):
    path = tmp_path / "new" / "fleet.yaml"
    run("init", path.parent)
    assert "Added roles.scout" in run("apply", path)
    path.write_text(exported := run("export", "my-fleet"))
    assert "prompt: |\n" in exported
    assert run("apply", path) == "No changes: my-fleet is up to date.\n"
    assert exit_code("init", path.parent, saying="already exists") == 1
    assert path.read_text() == exported


def test_a_bad_file_is_2_and_a_conflict_is_1(tmp_path):
    path = tmp_path / "fleet.yaml"
    assert exit_code("apply", path, saying="cannot be read") == 2
    path.write_text("fleet: f\nroles: {a: {promt: x}}")
    assert exit_code("apply", path, saying="line 2, roles.a.promt") == 2
    assert exit_code("export", "f", saying="no fleet 'f'") == 2
    path.write_text("fleet: f\nroles: {a: {prompt: x}}")
    run("apply", path)
    edit(Fleet.objects.get(), lambda definition: definition["roles"]["a"].update(prompt="y"), actor=SYSTEM)
    path.write_text("fleet: f\nroles: {a: {prompt: z}}")
    assert exit_code("apply", path, saying="roles.a.prompt") == 1
    assert "'y' → 'z'" in run("apply", path, "--force")


def test_a_token_works_until_it_is_revoked_and_is_not_stored(django_assert_num_queries):
    text = run("token", "create", "ci").splitlines()[-1]
    token = tokens.authenticate(text)
    assert (token.name, token.fleet, token.access) == ("ci", None, "own")
    assert text not in str(ApiToken.objects.values().get()) + run("token", "list")
    assert "last used" in run("token", "list")
    with django_assert_num_queries(1):
        assert tokens.authenticate(text) == token
    assert tokens.authenticate(text[:-1] + "\0\ud800") is None
    run("token", "revoke", "ci")
    assert tokens.authenticate(text) is None
    assert exit_code("token", "revoke", "ci", saying="No working token") == 2


def test_a_token_for_traces_needs_a_fleet():
    assert exit_code("token", "create", "otel", "--access", "ingest", saying="needs the fleet") == 2
    assert not ApiToken.objects.exists()


def test_a_command_reads_and_prints_accents_under_an_ascii_locale(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", "from fleetdash.cli import main; main()", "init", tmp_path / "Zürich"]
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=True)
    assert "Zürich/fleet.yaml" in done.stdout.decode()


def test_init_can_begin_with_an_example(db, tmp_path):
    run("init", tmp_path, "--example", "leads")
    assert "Created the fleet leads" in run("apply", tmp_path / "fleet.yaml")
