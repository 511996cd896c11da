import pytest

import loadflock
from loadflock.app.server import serving
from tests.app.client import MARKUP, Client


@pytest.fixture(scope="session")
def homes():
    return loadflock.demo_homes(70, 59)


@pytest.fixture(scope="session")
def app(tmp_path_factory, homes):
    """A workbench with January imported and segmented, and its transformers assessed."""
    with serving(tmp_path_factory.mktemp("app") / "数据 store", "en") as served:
        client = Client(served)
        january = homes.readings.filter(homes.readings["date"].dt.month() == 1)
        customers = homes.customers.with_columns(
            homes.customers["dwelling"].replace("flat", MARKUP)
        )
        files = client.upload("january.csv", january.write_csv().encode())
        table = client.upload("customers.csv", customers.write_csv().encode(), field="customers")
        ratings = client.upload("kva.csv", b"area,kVA\nT01,30\nT02,400\n", "areas", "capacities")
        client.imported = client.run("import", files=files, customers=table)
        client.segmented = client.run("segment", k=3, tariff="fujian-tiers")
        model = f"{client.segmented.place}/model.json"
        client.assessed = client.run("areas", capacities=ratings, model=model)
        assert [run.outcome.error for run in served.bench.runs.all()] == [None] * 3
        yield client
