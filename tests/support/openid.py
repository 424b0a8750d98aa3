"""A real OpenID Connect provider, as a process on loopback."""

import subprocess
import sys
from contextlib import contextmanager

import httpx2

from tests.support.product import eventually
from tests.support.services import free_port

CALLBACK = "/sign-in/oidc/callback/"


class OpenIdProvider:
    def __init__(self, port):
        self.issuer = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.issuer, trust_env=False, timeout=30)

    def is_up(self):
        try:
            return self.http.get("/jwks").is_success
        except httpx2.TransportError:
            return False

    def register(self, site="http://localhost"):
        """What an administrator would copy from the provider."""
        client = self.http.post("/oauth2/clients", json={"redirect_uris": [site + CALLBACK]}).json()
        return {"issuer": self.issuer, "client_id": client["client_id"], "client_secret": client["client_secret"]}

    def knows(self, subject, **claims):
        self.http.put(f"/users/{subject}", json=claims).raise_for_status()

    def way_back(self, response, email, **claims):
        """Signs in where fleetdash's response leads, and gives the address that the provider sends the browser to."""
        self.knows("someone", **{"email": email, "email_verified": True} | claims)
        answer = self.http.post(response.url, data={"sub": "someone"})
        assert answer.is_redirect, answer.text
        return answer.headers["Location"]


@contextmanager
def running_provider():
    port = free_port()
    command = [sys.executable, "-m", "oidc_provider_mock", "--port", str(port), "--require-registration", "true"]
    provider = OpenIdProvider(port)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process, provider.http:
        try:
            eventually(provider.is_up, "the OpenID provider")
            yield provider
        finally:
            process.kill()
