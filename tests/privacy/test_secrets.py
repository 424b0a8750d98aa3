import json
from urllib.parse import quote, quote_plus

import pytest

from apps.privacy.secrets import MissingSecret, Secrets, in_environment, mask

SECRET = 'p"ä/ss word'


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_BILLING", SECRET + "\n")


def test_only_fleetdash_secrets_expand():
    expand = Secrets(in_environment()).expand
    assert expand("Bearer ${BILLING} $5 {week}") == f"Bearer {SECRET} $5 {{week}}"
    with pytest.raises(MissingSecret, match="FLEETDASH_SECRET_PATH"):
        expand("${PATH}")


@pytest.mark.parametrize("spelling", [SECRET, json.dumps(SECRET)[1:-1], quote(SECRET), quote_plus(SECRET)])
def test_every_spelling_is_masked_at_any_depth(spelling):
    assert mask({spelling: [f"<{spelling}>", 1, None]}) == {"${BILLING}": ["<${BILLING}>", 1, None]}


def test_keys_numbers_and_secrets_within_secrets(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-123456-abc")
    monkeypatch.setenv("FLEETDASH_SECRET_PIN", "123456")
    monkeypatch.setenv("FLEETDASH_SECRET_PART", "BILL")
    masked = mask(["sk-ant-123456-abc", 123456, SECRET])
    assert masked == mask(masked) == ["${ANTHROPIC_API_KEY}", "${PIN}", "${BILLING}"]


@pytest.mark.parametrize("beside", ["", "\ud83d", float("nan"), object()])
@pytest.mark.parametrize("secret", ["a\\b/c", "a\x01\x1f\x7f\tb", "a\u2028😀b"])
def test_no_character_hides_a_secret(monkeypatch, secret, beside):
    monkeypatch.setenv("FLEETDASH_SECRET_ODD", secret)
    assert mask([f"<{secret}>", beside])[0] == "<${ODD}>"
