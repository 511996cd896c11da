import pytest

import loadflock
from tests.segments.building import day_table, homes_kwh

COUNTS = {"low": 40, "day": 30, "night": 20, "large": 10}


@pytest.fixture(scope="session")
def planted():
    """(kWh, kinds) of a hundred homes in four groups."""
    return homes_kwh(COUNTS)


@pytest.fixture(scope="session")
def result(planted):
    return loadflock.segment(day_table(planted[0], buckets=3))
