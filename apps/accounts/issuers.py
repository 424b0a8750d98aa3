"""A provider's addresses. Its tokens are believed because they arrive over TLS, so only loopback may do without."""

from urllib.parse import urlsplit

DISCOVERY = "/.well-known/openid-configuration"


def is_safe(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return bool(parts.hostname) and (parts.scheme == "https" or (parts.scheme == "http" and is_local))


def parse(text: str) -> str | None:
    """Providers show the issuer, or the address of its discovery document. None if it is neither."""
    issuer = text.strip().removesuffix(DISCOVERY).rstrip("/")
    return issuer if is_safe(issuer) and issuer.isprintable() and not set(issuer) & set("?#@ ") else None
