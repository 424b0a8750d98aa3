import socketserver
import threading
import uuid

import pytest

from tests.integrations import libraries
from tests.support.outside import Outside
from tests.support.prepared import install
from tests.support.product import Product, eventually


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    assert libraries.BIN.exists(), "Run `make test-integrations`, which installs the libraries."
    product = install(Product(tmp_path_factory.mktemp("fleetdash")))
    try:
        product.serve()
        yield product
    finally:
        product.close()


@pytest.fixture
def model():
    """Not strict: what these libraries send is not ours to get right."""
    server = Outside(strict=False)
    yield server
    server.close()


@pytest.fixture
def dead_end():
    """A proxy that leads nowhere, and fails the test if anything asks it for the way out."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()
    assert asked == []


class Watched:
    """A fleet whose agents run in a program of another library's."""

    def __init__(self, product, model, proxy_url, home):
        self.product, self.home, self.slug = product, home, f"fleet-{uuid.uuid4().hex[:8]}"
        self.addresses = {"model_url": model.url, "proxy_url": proxy_url, "url": product.url}

    def declare(self, *roles, outcome):
        observed = {role: {"observed": True} for role in roles}
        self.product.apply(self.slug, observed, outcomes={"result": {"role": outcome}})
        made = self.product.api("POST", f"/fleets/{self.slug}/tokens", {"name": "program", "access": "ingest"})
        self.token = made["token"]

    def run(self, recipe, program, *, crashes=False, **variables):
        done = libraries.run(recipe, program, home=self.home, token=self.token, **self.addresses, **variables)
        assert bool(done.returncode) == crashes, done.stderr

    def get(self, path):
        return self.product.api("GET", f"/fleets/{self.slug}/{path}")

    def items(self, path):
        return self.get(path)["items"]

    def runs(self, count):
        """The oldest first, once there are that many."""
        runs = eventually(lambda: len(found := self.items("runs")) >= count and found, f"{count} runs")
        assert len(runs) == count
        return runs[::-1]

    def input_tokens(self):
        return sum(trace["usage"]["input_tokens"] for trace in self.items("traces"))

    def comes_to(self, *wanted):
        """Why's verdict, and the role and code of its first cause."""

        def why():
            answer = self.get("why?outcome=result")
            return answer["verdict"], *((cause["role"], cause["code"]) for cause in answer["causes"][:1])

        eventually(lambda: why() == wanted, f"{wanted}; at first it was {why()}", 30)


@pytest.fixture
def fleet(product, model, dead_end, tmp_path):
    return Watched(product, model, dead_end, tmp_path)
