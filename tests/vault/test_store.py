import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command

from apps.core.errors import Refused
from apps.operations.checkup import examine
from apps.vault import keys, store
from apps.vault.models import Entry

pytestmark = pytest.mark.django_db

OLD, NEW = "o" * 32, "n" * 32


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    settings.FLEETDASH_HOME = tmp_path


def rekey():
    call_command("rekey", stdout=(printed := io.StringIO()))
    return printed.getvalue()


def finding():
    return next(each for each in examine() if each.subject == "Encryption")


def test_a_value_is_stored_encrypted_under_a_file_that_only_its_owner_reads():
    store.put("door", "open sesame", label="The door's word")

    assert store.get("door") == "open sesame"
    assert "sesame" not in str(Entry.objects.values().get())
    assert keys.file().stat().st_mode & 0o777 == 0o600
    assert store.delete("door")
    assert store.get("door") is None


def test_those_who_need_the_first_key_together_agree_on_one():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: keys.for_writing(), range(8)))) == 1


def test_without_its_key_a_value_is_kept_until_the_key_is_back():
    store.put("door", "open sesame", label="The door's word")
    lost = keys.file().read_text()
    keys.file().unlink()

    with pytest.raises(store.Unreadable, match="The door's word cannot be read, as the encryption key is missing"):
        store.get("door")
    assert (finding().state, "The door's word" in finding().text) == ("fault", True)
    assert not keys.file().exists()

    store.put("gate", "friend", label="The gate's word")
    with pytest.raises(store.Unreadable, match="another encryption key"):
        store.get("door")
    with pytest.raises(CommandError, match="stay as they were: The door's word"):
        rekey()

    keys.file().write_text(keys.file().read_text() + lost)
    assert (store.get("door"), store.get("gate"), finding().state) == ("open sesame", "friend", "ok")


def test_an_empty_key_file_is_not_written_over():
    keys.file().touch()

    with pytest.raises(Refused, match="is empty or cannot be read"):
        store.put("door", "open sesame", label="The door's word")


def test_after_rekey_the_first_line_of_the_file_opens_everything():
    name = store.encrypt("seed", label="A one-time code")
    [before] = keys.current()

    rekey()

    new, old = keys.current()
    keys.file().write_text(new)
    assert (old, store.decrypt(name)) == (before, "seed")


def test_the_key_moves_from_the_file_to_the_environment_and_is_rotated_there(monkeypatch):
    store.put("door", "open sesame", label="The door's word")
    monkeypatch.setenv(keys.VARIABLE, OLD)
    rekey()
    keys.file().unlink()
    monkeypatch.setenv(keys.VARIABLE, f"{NEW},{OLD}")
    rekey()
    monkeypatch.setenv(keys.VARIABLE, NEW)

    assert store.get("door") == "open sesame"
    assert not keys.file().exists()
