"""A store is changed whole or not at all, and damage is named."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from loadflock import (
    InputError,
    describe_store,
    erase_customers,
    import_meters,
    list_imports,
    open_store,
    read_meters,
    undo_import,
)
from loadflock.meters.store import folder
from loadflock.meters.store.manifest import MANIFEST
from tests.meters.store import building as make
from tests.meters.store.building import assert_same, by_month, contents, imported

JANUARY, FEBRUARY, MARCH = by_month(make.intervals())
CHANGES = {
    "first import": (0, lambda store: import_meters(JANUARY, store)),
    "import": (1, lambda store: import_meters(FEBRUARY, store)),
    "undo": (2, lambda store: undo_import(store, 2)),
    "erase": (2, lambda store: erase_customers(store, "H4711")),
}


def state(store):
    """What a reader sees, with every file read."""
    if not describe_store(store, verify=True).homes:
        return None
    days = open_store(store)
    return days.meters.rows(), [load().import_kwh.tobytes() for load in days.buckets]


def unlisted(store):
    manifest = folder.Folder(store).manifest()
    listed = {entry.path for entry in manifest.needed} | manifest.retired.keys()
    return set(folder.Folder(store).data_files()) - listed


@pytest.mark.parametrize("name", CHANGES)
def test_a_kill_at_any_step_leaves_the_store_before_or_after(name, store, tmp_path, monkeypatch):
    """The folder is copied as it stands at each step: that is what a kill would leave."""
    count, change = CHANGES[name]
    imported([JANUARY, FEBRUARY][:count], store)
    before, copies = state(store) if count else None, []

    def copying(step):
        def copy_around(path, *arguments, **keywords):
            result = step(path, *arguments, **keywords)
            if store in path.parents:
                copies.append(copy := tmp_path / str(len(copies)))
                shutil.copytree(store, copy, ignore=shutil.ignore_patterns("*.lock"))
                (copy / ".loadflock-store.lock").touch()
                if step is write:  # and cut short
                    os.truncate(copy / path.relative_to(store), 9)
            return result

        return copy_around

    write = folder._write_durably
    with monkeypatch.context() as patch:
        patch.setattr("loadflock.meters.workers.thread_count", lambda: 1)
        patch.setattr(folder, "_write_durably", copying(write))
        for step in ("replace", "unlink"):
            patch.setattr(Path, step, copying(getattr(Path, step)))
        change(store)
    after, seen = state(store), [state(copy) for copy in copies]
    assert [own for own, _ in itertools.groupby(seen)] == [before, after] and len(copies) > 5
    for copy in copies[: seen.index(after)][::2]:
        change(copy)
        assert state(copy) == after and not unlisted(copy)


CHILD = """
import os, sys, time, loadflock
from loadflock.meters.store import folder
write, left = folder._write_durably, int(sys.argv[3])
def write_or_hang(path, content):
    global left
    if (left := left - 1) < 0:
        print("writing", flush=True)
        time.sleep(600)
    write(path, content)
folder._write_durably = write_or_hang
loadflock.import_meters(sys.argv[1], sys.argv[2])
"""


def started(frame, store, writes):
    frame.write_parquet(path := store.with_name(f"{len(frame)}.parquet"))
    command = [sys.executable, "-c", CHILD, path, store, str(writes)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def test_a_reader_and_a_second_import_beside_one_that_is_then_killed(store):
    import_meters(JANUARY, store)
    before = state(store)
    with started(FEBRUARY, store, 3) as child, ThreadPoolExecutor(1) as pool:
        try:
            assert child.stdout.readline().strip() == b"writing"
            waiting = pool.submit(import_meters, MARCH, store)
            assert state(store) == before and unlisted(store) and not waiting.done()
        finally:
            child.kill()
        assert waiting.result().number == 2
    assert_same(open_store(store), read_meters([JANUARY, MARCH]))
    assert not unlisted(store)


def test_imports_at_once_take_turns_while_a_reader_sees_only_whole_ones(store):
    months = [JANUARY, FEBRUARY, MARCH]
    sums = [month["kWh"].clip(0).sum() for month in months]
    whole = [sum(some) for size in (1, 2, 3) for some in itertools.combinations(sums, size)]
    with ThreadPoolExecutor(3) as pool:
        running = [pool.submit(import_meters, month, store) for month in months]
        while not all(each.done() for each in running):
            if any(each.done() for each in running):
                kwh = open_store(store, first_date="2025").books.measured_kwh
                assert min(abs(kwh - own) for own in whole) < 1e-6
    assert sorted(each.result().number for each in running) == [1, 2, 3]
    assert_same(open_store(store), read_meters(months))


def test_an_open_store_keeps_its_view_until_its_files_must_go(store, monkeypatch):
    import_meters(JANUARY, store)
    days = open_store(store)
    import_meters([JANUARY.with_columns(pl.col("kWh") * 2), FEBRUARY], store)
    undo_import(store), undo_import(store)
    assert_same(days, read_meters(JANUARY))
    monkeypatch.setattr(folder, "_GRACE", timedelta(0))
    import_meters(MARCH, store)
    with pytest.raises(InputError, match="Open it again"):
        days.buckets[0]()


@pytest.mark.parametrize("writes", [0, 2, 5, 6])
def test_a_full_disk_changes_nothing(writes, store, monkeypatch):
    import_meters(JANUARY, store)
    before, write, count = contents(store), folder._write_durably, itertools.count()

    def write_until_full(path, content):
        is_full = next(count) >= writes
        write(path, content[:9] if is_full else content)
        if is_full:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(folder, "_write_durably", write_until_full)
    with pytest.raises(InputError, match="no room on the disk of the store"):
        import_meters(FEBRUARY, store)
    assert contents(store) == before


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [flip, Path.unlink, lambda path: os.truncate(path, 40)])
def test_damage_to_any_file_is_named(harm, store):
    import_meters(JANUARY, store, weather=pl.DataFrame({"date": ["2025-01-21"], "temp C": [3]}))
    for path, content in contents(store).items():
        if path.suffix in (".parquet", ".json"):
            harm(path)
            with pytest.raises(InputError, match=f"is damaged: .*{path.name}"):
                describe_store(store, verify=True)
            if path.parent.name != "sources":  # which only an import reads
                with pytest.raises(InputError, match="is damaged"):
                    read_meters(store).buckets[0]()
            path.write_bytes(content)


def test_a_store_without_its_manifest_is_neither_written_over_nor_read_as_files(store):
    import_meters(JANUARY, store)
    for name in (MANIFEST, ".loadflock-store.lock"):
        (store / name).unlink(missing_ok=True)
    before = contents(store)
    for use in (read_meters, lambda path: import_meters(FEBRUARY, path)):
        with pytest.raises(InputError, match="is damaged"):
            use(store)
    assert before.items() <= contents(store).items()


def test_a_newer_store_and_a_folder_of_other_things_are_refused(store, tmp_path):
    import_meters(JANUARY, store)
    (store / MANIFEST).write_text(json.dumps({"version": 2}), encoding="utf-8")
    with pytest.raises(InputError, match="newer Loadflock"):
        open_store(store)
    with pytest.raises(InputError, match="neither a store nor an empty folder"):
        import_meters(JANUARY, tmp_path)
    with pytest.raises(InputError, match="is not a store"):
        list_imports(tmp_path)


def test_files_that_another_program_holds_open(store, monkeypatch):
    import_meters(JANUARY, store)
    monkeypatch.setattr(folder, "_PATIENCE_SECONDS", 0.2)
    with next(store.glob("curves/*/*.parquet")).open("rb"):
        import_meters(JANUARY.with_columns(pl.col("kWh") * 2), store)
        if os.name == "nt":
            with pytest.raises(InputError, match="open in another program"):
                erase_customers(store, "H4711")
    erase_customers(store, "H4711")
    assert not unlisted(store)
    before = state(store)
    if os.name == "nt":
        with (store / MANIFEST).open("rb"), pytest.raises(InputError, match="store is unchanged"):
            import_meters(FEBRUARY, store)
    assert state(store) == before
