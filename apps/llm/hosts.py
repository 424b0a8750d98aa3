"""Where Claude is called: at Anthropic or a compatible address, on Amazon Bedrock or on Google's Vertex AI."""

import functools
import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from apps.vault.connections import Setting

if TYPE_CHECKING:
    from anthropic import Anthropic, AnthropicBedrockMantle, AnthropicVertex

    Client = Anthropic | AnthropicBedrockMantle | AnthropicVertex

_PROVIDER_NAMES = {"anthropic": "anthropic", "bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai"}
_EXTRA_MODULES = {"bedrock": "boto3", "vertex": "google.auth"}
_VERTEX_VARIABLES = ("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION")
_CLIENT_VARIABLES = ("ANTHROPIC_", "AWS_", "CLOUD_ML_", "GOOGLE_")


@dataclass(frozen=True)
class Key:
    """One for Anthropic that was entered in the browser."""

    secret: str = field(repr=False)
    workspace: str = ""


def provider_name() -> str:
    """As OpenTelemetry's conventions spell it."""
    if settings.FLEETDASH_SIMULATED_MODEL:
        return "fleetdash.simulated"
    return _PROVIDER_NAMES[_host()]


def missing_credentials() -> str:
    """What must be set before a model can be called, or nothing. A cloud's own sign-in shows only when it is tried."""
    host = _host()
    if host in _EXTRA_MODULES and not find_spec(_EXTRA_MODULES[host]):
        return f"FLEETDASH_MODEL_HOST is {host}, which needs an extra. Install fleetdash[{host}], and restart."
    if unset := [name for name in _VERTEX_VARIABLES if host == "vertex" and not os.environ.get(name)]:
        return f"{unset[0]} is not set. Set it where the worker runs, and restart."
    if host != "anthropic" or stored_key() or in_environment():
        return ""
    return _unreadable() or (
        "There is no key under Connections, and ANTHROPIC_API_KEY is not set. An administrator can enter one there."
    )


def in_environment() -> bool:
    """Whether the SDK would find a way to sign in at Anthropic by itself."""
    return _has_key() or _has_federation() or _has_profile() or _has_own_header()


def stored_key() -> Key | None:
    if _host() != "anthropic" or not Setting.MODEL_KEY.stored or _unreadable():
        return None
    return Key(Setting.MODEL_KEY.read(), Setting.MODEL_WORKSPACE.read())


def uses_short_lived_tokens() -> bool:
    return _host() == "anthropic" and not (stored_key() or _has_key()) and (_has_federation() or _has_profile())


def model_id(model: str) -> str:
    """So that one fleet file serves on every host. Any other spelling is the host's own, and stays."""
    return f"anthropic.{model}" if _host() == "bedrock" and model.startswith("claude-") else model


def client(key: Key | None = None) -> "Client":
    environment = tuple((name, os.environ.get(name)) for name in os.environ if name.startswith(_CLIENT_VARIABLES))
    return _client_for(_host(), key or stored_key(), environment)


def _unreadable() -> str:
    stored = (Setting.MODEL_KEY.stored, Setting.MODEL_WORKSPACE.stored)
    return next((value.problem for value in stored if value and value.problem), "")


def _host() -> str:
    # The simulated model speaks Anthropic's protocol, and must never be swapped for a real one.
    return "anthropic" if settings.FLEETDASH_SIMULATED_MODEL else settings.FLEETDASH_MODEL_HOST


# These follow the SDK's documented ways to sign in. Asking the SDK itself would cost the web process its import.


def _has_key() -> bool:
    return _any_set("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def _has_federation() -> bool:
    has_identity = _any_set("ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")
    return has_identity and _any_set("ANTHROPIC_FEDERATION_RULE_ID") and _any_set("ANTHROPIC_ORGANIZATION_ID")


def _has_profile() -> bool:
    if _any_set("ANTHROPIC_PROFILE"):
        return True
    try:
        folder = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or Path.home() / ".config/anthropic")
        return (folder / "active_config").is_file() or (folder / "configs/default.json").is_file()
    except (OSError, RuntimeError):  # a service's user may have no home, or one that it cannot read
        return False


def _has_own_header() -> bool:
    return bool(re.search(r"(?im)^\s*(authorization|x-api-key)\s*:", os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")))


def _any_set(*names: str) -> bool:
    return any(map(os.environ.get, names))


@functools.cache
def _client_for(host: str, key: Key | None, _environment: object) -> "Client":
    import anthropic

    if host == "bedrock":
        return anthropic.AnthropicBedrockMantle(max_retries=0, open_telemetry=False)
    if host == "vertex":
        return anthropic.AnthropicVertex(max_retries=0, open_telemetry=False)
    # The SDK reads this variable for federation and profiles, and not for a key.
    workspace = key.workspace if key else _has_key() and os.environ.get("ANTHROPIC_WORKSPACE_ID")
    headers = {"anthropic-workspace-id": workspace} if workspace else {}
    api_key = key.secret if key else None
    return anthropic.Anthropic(api_key=api_key, max_retries=0, open_telemetry=False, default_headers=headers)
