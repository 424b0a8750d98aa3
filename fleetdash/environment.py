"""Turns environment variables and the data folder into settings."""

import os
import re
import secrets
from pathlib import Path
from typing import Any

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from apps.accounts import issuers
from apps.core.files import create_once
from apps.privacy import personal_data

env = environ.Env()

SMTPS_PORT = 465
STARTTLS_PORT = 587


def positive(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip()
    if not text:
        return default
    if not text.isdecimal() or int(text) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {text!r}.")
    return int(text)


def count(name: str) -> int:
    text = os.environ.get(name, "").strip() or "0"
    if not text.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {text!r}.")
    return int(text)


def one_of(name: str, default: str, *others: str) -> str:
    text = os.environ.get(name, "").strip().lower() or default
    if text not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join((default, *others))}, not {text!r}.")
    return text


def public_address() -> str:
    text = os.environ.get("FLEETDASH_URL", "").strip().rstrip("/")
    if text and not re.fullmatch(r"https?://[^/\s?#@]+", text):
        raise ImproperlyConfigured(f"FLEETDASH_URL must look like https://fleetdash.example.com, not {text!r}.")
    return text


def internal_hosts() -> list[str]:
    hosts = os.environ.get("FLEETDASH_HOSTS", "").lower().replace(",", " ").split()
    for host in hosts:
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*|\[[0-9a-f:.]+\]", host):
            raise ImproperlyConfigured(
                f"FLEETDASH_HOSTS takes names with no scheme, port or wildcard, such as web,10.0.0.5, not {host!r}."
            )
    return hosts


def openid_provider() -> dict[str, str]:
    """All three values, or none."""
    names = {key: f"FLEETDASH_OIDC_{key.upper()}" for key in ("issuer", "client_id", "client_secret")}
    values = {key: os.environ.get(name, "").strip() for key, name in names.items()}
    if not any(values.values()):
        return {}
    if missing := [names[key] for key, value in values.items() if not value]:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    if not (issuer := issuers.parse(values["issuer"])):
        raise ImproperlyConfigured("FLEETDASH_OIDC_ISSUER must be an https address, with no query.")
    return values | {"issuer": issuer}


def masks() -> tuple[tuple[str, ...], dict[str, str]]:
    """Checked at once, so that no span is stored unmasked because of a slip."""
    built_in = tuple(os.environ.get("FLEETDASH_MASK", "").lower().replace(",", " ").split())
    names = sorted(name for name in os.environ if name.startswith("FLEETDASH_MASK_") and os.environ[name])
    own = {name.removeprefix("FLEETDASH_MASK_"): os.environ[name] for name in names}
    personal_data.maskers(built_in, own)
    return built_in, own


def data_folder(*, demo: bool) -> Path:
    folder = Path(os.environ.get("FLEETDASH_HOME") or platformdirs.user_data_dir("fleetdash")).expanduser().resolve()
    if demo:
        folder /= "demo-live" if env.bool("FLEETDASH_DEMO_LIVE", False) else "demo"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot create the data folder {folder}: {error.strerror}.") from error
    return folder


def secret_key(folder: Path) -> str:
    if key := os.environ.get("DJANGO_SECRET_KEY"):
        return key
    path = folder / "secret-key"
    if not path.exists():
        create_once(path, secrets.token_urlsafe(50))
    return path.read_text().strip()


def database(url: str, *, folder: Path) -> dict[str, Any]:
    in_folder = {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db.sqlite3"}
    config: dict[str, Any] = env.db_url_config(url) if url else in_folder
    if config.get("ENGINE") == "django.db.backends.sqlite3":
        pragmas = (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            " PRAGMA secure_delete=ON;"  # or erased text would stay in the file's free pages
            " PRAGMA wal_autocheckpoint=10000;"  # the scheduler copies the log, unless it falls this far behind
            " PRAGMA cache_size=-8000"  # KB: a batch of spans fits, and is not spilled before its commit
        )
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        return {**config, "CONN_MAX_AGE": None, "OPTIONS": options}
    if config.get("ENGINE") != "django.db.backends.postgresql":
        raise ImproperlyConfigured("DATABASE_URL must begin with postgres:// or sqlite://.")
    from apps.core.postgres import Connection  # psycopg is slow to import

    defaults: dict[str, Any] = {
        "pool": {
            "connection_class": Connection,
            "min_size": 1,
            "max_size": positive("FLEETDASH_DB_CONNECTIONS", 20),
            "timeout": 5,
            "reconnect_timeout": 2,
        },
        "connect_timeout": 5,
        "prepare_threshold": 2,  # for core.rows alone: Django's own cursors never prepare
    }
    if one_of("FLEETDASH_DB_POOL_MODE", "session", "transaction") == "transaction":
        # The next transaction may get another server connection, without these statements and cursors.
        defaults["prepare_threshold"] = None
        config["DISABLE_SERVER_SIDE_CURSORS"] = True
    return {**config, "CONN_HEALTH_CHECKS": True, "OPTIONS": defaults | config.get("OPTIONS", {})}


def mail_server(url: str) -> dict[str, Any]:
    try:
        config = env.email_url_config(url) if url else {}
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured("EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:587.") from None
    # django-environ takes smtps for STARTTLS, which is right only on the port that is reserved for that.
    if url.lower().startswith("smtps:") and config["EMAIL_PORT"] != STARTTLS_PORT:
        config |= {"EMAIL_USE_TLS": False, "EMAIL_USE_SSL": True}
    if config.get("EMAIL_USE_SSL"):
        config["EMAIL_PORT"] = config["EMAIL_PORT"] or SMTPS_PORT
    return {name: value for name, value in config.items() if name.startswith("EMAIL_") and value is not None}
