import json

import pytest

from apps.fleets import tokens
from tests.support.crew import TESTER


@pytest.fixture
def api(client, crew):
    """Calls the API as an administrator, or with a new token of some access to the crew's fleet."""
    _, administrator = tokens.create_token("admin", access="own", fleet=None, actor=TESTER)

    def call(method, path, body=None, *, access=None, **headers):
        token = tokens.create_token(access, access=access, fleet=crew.fleet, actor=TESTER)[1] if access else None
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        path = path.replace("F/", "/fleets/crew/", 1) if path.startswith("F/") else path
        headers = {"Authorization": f"Bearer {token or administrator}"} | headers
        return client.generic(method, f"/api/v1{path}", data, "application/json", headers=headers)

    return call
