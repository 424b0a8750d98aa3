import pytest

from tests.support.product import Product
from tests.support.services import Postgres


@pytest.fixture(scope="package")
def postgres():
    if not Postgres.available():
        pytest.skip("PostgreSQL is not installed.")
    with Postgres() as server:
        yield server


@pytest.fixture
def installation(tmp_path, outside):
    """Makes installations, each with a data folder of its own."""
    made = []

    def make(**environment):
        (home := tmp_path / f"home-{len(made)}").mkdir()
        made.append(Product(home, outside.url, **environment))
        return made[-1]

    yield make
    for product in made:
        product.close()
