import pytest

from loadflock.meters.store import shards


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def small_shards(monkeypatch):
    """Two hourly homes fill one."""
    monkeypatch.setattr(shards, "SLOTS_A_SHARD", 48)
