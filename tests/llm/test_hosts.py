"""The SDK's Bedrock and Vertex clients, with their real sign-in code, against a server on loopback."""

import json
import os
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.exceptions import ImproperlyConfigured

from apps.llm import client, hosts
from apps.llm.failures import ModelFailure
from apps.llm.replies import text_of
from fleetdash import environment
from tests.support.outside import Raw, api_error, in_order, says, stream_of

BODY = {"model": "claude-sonnet-5-5", "max_tokens": 10, "messages": [{"role": "user", "content": "Hello."}]}
BEDROCK = "/anthropic/v1/messages"
VERTEX = "/v1/projects/shop/locations/eu/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"


@pytest.fixture(autouse=True)
def _no_real_cloud(monkeypatch, tmp_path):
    """Left alone, the clouds' libraries look for credentials in the home folder and at a metadata address."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "CLOUD_ML_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def bedrock(outside, settings, monkeypatch):
    settings.FLEETDASH_MODEL_HOST = "bedrock"
    monkeypatch.setenv("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", f"{outside.url}/anthropic")
    monkeypatch.setenv("AWS_REGION", "eu-central-1")
    outside.serve(BEDROCK, lambda visit: stream_of(says("From Bedrock."), visit.json["model"]))


@pytest.fixture
def vertex(outside, settings, monkeypatch, tmp_path):
    settings.FLEETDASH_MODEL_HOST = "vertex"
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", f"{outside.url}/v1")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "shop")
    monkeypatch.setenv("CLOUD_ML_REGION", "eu")
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "shop",
        "client_email": "fleetdash@example.com",
        "private_key": key.decode(),
        "token_uri": outside.serve("/token", {"access_token": "google-token", "expires_in": 3600}),
    }
    (tmp_path / "GOOGLE_APPLICATION_CREDENTIALS").write_text(json.dumps(account))
    outside.serve(VERTEX, lambda _: stream_of(says("From Vertex."), "claude-sonnet-5-5"))


def test_a_run_on_bedrock_is_priced_and_uses_amazons_key(bedrock, crew, outside, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "amazon-token")
    crew.apply({"agent": {"prompt": "Answer."}})
    run = crew.run("agent")
    [visit] = outside.visits[BEDROCK]
    assert (run.output, run.cost > 0) == ("From Bedrock.", True)
    assert visit.json["model"] == "anthropic.claude-sonnet-5-5"
    assert (visit.headers["Authorization"], visit.headers["X-Api-Key"]) == ("Bearer amazon-token", None)


def test_bedrock_signs_with_access_keys(bedrock, outside, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "SCRIPTED")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "scripted")
    client.ask(BODY | {"model": "anthropic.claude-haiku-4-5"})
    [visit] = outside.visits[BEDROCK]
    assert visit.headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=SCRIPTED/")
    assert visit.json["model"] == "anthropic.claude-haiku-4-5"


def test_bedrock_without_credentials_fails_for_good(bedrock, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")  # the SDK keeps one AWS session for each region
    with pytest.raises(ModelFailure, match="AWS credentials") as failure:
        client.ask(BODY)
    assert not failure.value.retryable


def test_vertex_signs_in_once_and_names_the_model_in_the_path(vertex, outside):
    assert [text_of(client.ask(BODY).content) for _ in range(2)] == ["From Vertex."] * 2
    visit = outside.visits[VERTEX][0]
    assert (visit.headers["Authorization"], visit.headers["X-Api-Key"]) == ("Bearer google-token", None)
    assert set(visit.json) == {"anthropic_version", "max_tokens", "messages", "stream"}
    assert (visit.json["messages"], len(outside.visits["/token"])) == (BODY["messages"], 1)


def test_googles_errors_are_read(vertex, outside):
    outside.routes[VERTEX] = Raw([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota."}}], 429)
    with pytest.raises(ModelFailure, match="429 RESOURCE_EXHAUSTED: Quota") as failure:
        client.ask(BODY)
    assert failure.value.retryable


def test_a_refused_google_sign_in_fails_for_good(vertex, outside):
    outside.serve("/token", {"error": "invalid_grant"}, status=400)
    with pytest.raises(ModelFailure, match="invalid_grant") as failure:
        client.ask(BODY)
    assert not failure.value.retryable


def test_what_is_missing_is_named(vertex, monkeypatch):
    monkeypatch.delenv("CLOUD_ML_REGION")
    assert "CLOUD_ML_REGION is not set" in hosts.missing_credentials()
    monkeypatch.setattr(hosts, "find_spec", lambda _: None)
    assert "Install fleetdash[vertex]" in hosts.missing_credentials()
    monkeypatch.setenv("FLEETDASH_MODEL_HOST", "azure")
    with pytest.raises(ImproperlyConfigured, match="one of anthropic, bedrock, not 'azure'"):
        environment.one_of("FLEETDASH_MODEL_HOST", "anthropic", "bedrock")


def test_a_gateway_may_have_a_path_a_bearer_token_and_no_streaming(outside, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-token")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{outside.url}/llm")
    outside.serve("/llm/v1/messages", {"content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"})
    assert text_of(client.ask(BODY).content) == "Hello."
    assert outside.visits["/llm/v1/messages"][0].headers["Authorization"] == "Bearer gateway-token"


def test_a_key_is_sent_with_its_workspace(outside, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    client.ask(BODY)
    assert outside.requests[""][0].headers["anthropic-workspace-id"] == "wrkspc_1"


@pytest.fixture
def federation(outside, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")  # as a Compose file leaves it
    monkeypatch.setenv("ANTHROPIC_FEDERATION_RULE_ID", "fdrl_1")
    monkeypatch.setenv("ANTHROPIC_ORGANIZATION_ID", "org-1")
    assert hosts.missing_credentials()
    monkeypatch.setenv("ANTHROPIC_IDENTITY_TOKEN", "scripted.identity.token")
    tokens = [Raw({"access_token": name, "token_type": "Bearer", "expires_in": 600}) for name in ("first", "second")]
    outside.serve("/v1/oauth/token", in_order(*tokens))


def test_federation_needs_no_key_and_replaces_a_token_that_is_turned_down(federation, outside):
    outside.scripts[""] = in_order(api_error(401, "authentication_error"), says("Hello."))
    assert text_of(client.ask(BODY).content) == "Hello."
    assert [request.headers["Authorization"] for request in outside.requests[""]] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(("status", "retryable"), [(400, False), (503, True)])
def test_a_failed_exchange_is_retried_only_if_the_service_is_down(federation, outside, status, retryable):
    outside.serve("/v1/oauth/token", {"error": "scripted"}, status=status)
    with pytest.raises(ModelFailure, match=str(status)) as failure:
        client.ask(BODY)
    assert failure.value.retryable == retryable


@pytest.mark.parametrize("profile", ["default", "work"])
def test_a_profile_needs_no_key(outside, monkeypatch, tmp_path, profile):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    if profile != "default":
        monkeypatch.setenv("ANTHROPIC_PROFILE", profile)
    files = {
        "configs": {"authentication": {"type": "user_oauth"}},
        "credentials": {"type": "oauth_token", "access_token": "of-the-profile"},
    }
    for folder, content in files.items():
        (tmp_path / folder).mkdir(mode=0o700)
        (tmp_path / folder / f"{profile}.json").touch(mode=0o600)
        (tmp_path / folder / f"{profile}.json").write_text(json.dumps(content))
    client.ask(BODY)
    assert outside.requests[""][0].headers["Authorization"] == "Bearer of-the-profile"


def test_a_gateways_own_header_needs_no_key(outside, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_CONFIG_DIR")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\nAuthorization: Basic c2NyaXB0ZWQ=")
    client.ask(BODY)
    assert outside.requests[""][0].headers["Authorization"] == "Basic c2NyaXB0ZWQ="


def test_an_address_without_a_scheme_is_not_waited_for(outside, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", outside.url.removeprefix("http://"))
    with pytest.raises(ModelFailure) as failure:
        client.ask(BODY)
    assert not failure.value.retryable
