"""Nothing of the user's is lost, and a folder holds one run's files or the last one's."""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from loadflock import InputError
from loadflock.tables.writing import staging
from loadflock.tables.writing.manifest import MANIFEST, is_our_output
from loadflock.tables.writing.output import check_outputs, write_outputs

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
OLD = {"a.csv": "old a", "b.csv": "same b", "c.csv": "old c"}
NEW = {"a.csv": "new a", "b.csv": "same b", "c.csv": None, "d.csv": "new d"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def shown(folder):
    return {path.name: path.read_text("utf-8") for path in folder.glob("[!.]*") if path.is_file()}


def subfolders(folder):
    return [path for path in folder.iterdir() if path.is_dir()]


def refused(folder, contents, match):
    """The early check and the writer both refuse, in both languages, and change nothing."""
    before = {path: path.is_file() and path.read_bytes() for path in folder.iterdir()}
    for attempt in check_outputs, write_outputs:
        with pytest.raises(InputError, match=match) as refusal:
            attempt(folder, contents)
        assert str(folder) in refusal.value.render("zh")
    assert {path: path.is_file() and path.read_bytes() for path in folder.iterdir()} == before


def test_our_files_are_replaced_or_removed_and_others_stay(tmp_path):
    write_outputs(tmp_path, OLD)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    assert [path.name for path in write_outputs(tmp_path, NEW)] == ["a.csv", "b.csv", "d.csv"]
    expected = {"a.csv": "new a", "b.csv": "same b", "d.csv": "new d", "notes.txt": "mine"}
    assert shown(tmp_path) == expected and not subfolders(tmp_path)


@pytest.mark.parametrize("content", ["new", None])
@pytest.mark.parametrize("name", ["customers.csv", "migration.csv", "results.xlsx", "model.json"])
def test_a_file_of_the_user_is_never_replaced_or_removed(tmp_path, name, content):
    (tmp_path / name).write_bytes("id,name\n1,Li\n".encode("utf-8-sig"))
    refused(tmp_path, {name: content}, f"{name}, which Loadflock has no record")


def test_an_edit_is_kept_even_if_size_and_time_are_as_before(tmp_path):
    (path,) = write_outputs(tmp_path, {"model.json": "Segment A"})
    stat = path.stat()
    path.write_bytes(b"Car owner")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    write_outputs(tmp_path, {"bills.csv": "another command"})
    refused(tmp_path, {"model.json": "new"}, "model.json has been changed")
    path.rename(tmp_path / "my model.json")  # the way out that the message gives
    write_outputs(tmp_path, {"model.json": "new"})


def test_an_edit_made_while_writing_is_kept(tmp_path, monkeypatch):
    write_outputs(tmp_path, OLD)
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "a.csv").write_bytes(b"edit"))
    with pytest.raises(InputError, match="has been changed"):
        write_outputs(tmp_path, {"a.csv": "new a"})
    assert shown(tmp_path) == OLD | {"a.csv": "edit"}


def test_commands_share_a_folder_that_is_copied_and_moved(tmp_path):
    write_outputs(tmp_path / "out", {"customers.csv": "rfm"})
    write_outputs(tmp_path / "out", {"segments.csv": "cluster"})
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copy)
    for folder in tmp_path / "copy", (tmp_path / "out").rename(tmp_path / "已移动 [1]"):
        write_outputs(folder, {"customers.csv": "again", "segments.csv": None})
        assert shown(folder) == {"customers.csv": "again"} and not subfolders(folder)


def test_a_stored_manifest_still_opens(tmp_path):
    folder = shutil.copytree(RELEASED / "outputs-1", tmp_path / "out")
    assert is_our_output(folder / "result.csv")
    write_outputs(folder, {"result.csv": None})
    assert shown(folder) == {}


@pytest.mark.parametrize("text", ["", "[]", '{"format": "loadflock-outputs", "version": 2}'])
def test_a_manifest_that_cannot_be_read_is_named(tmp_path, text):
    write_outputs(tmp_path, OLD)
    (tmp_path / MANIFEST).write_text(text, "utf-8")
    refused(tmp_path, NEW, "damaged or from a newer release")
    assert not is_our_output(tmp_path / "a.csv")


def test_files_of_the_first_release_are_backed_up_once_and_replaced(tmp_path, recwarn):
    openings = json.loads((RELEASED / "output-openings.json").read_bytes())
    for name, text in openings.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    assert is_our_output(tmp_path / "forecast" / "forecast.csv")
    for folder in [tmp_path, *subfolders(tmp_path)]:
        before = shown(folder)
        write_outputs(folder, dict.fromkeys(before, "new"))
        write_outputs(folder, dict.fromkeys(before, "newer"))
        (backup,) = folder.glob("loadflock-backup-*")
        assert shown(backup) == before and all(map(is_our_output, backup.iterdir()))
        assert str(backup) in str(recwarn.pop().message) and not recwarn


def test_only_unchanged_results_are_passed_over_as_ours(tmp_path):
    write_outputs(tmp_path, dict.fromkeys(["bills.csv", "forecast.csv", "readings.csv"], "ours"))
    for name in "bills.csv", "meters.csv":
        (tmp_path / name).write_bytes(b"the user's")
    assert [path.name for path in tmp_path.iterdir() if is_our_output(path)] == ["forecast.csv"]


@pytest.mark.parametrize("content", ["new", None])
def test_an_input_is_never_replaced_or_removed(tmp_path, content):
    (source,) = write_outputs(tmp_path, {"a.csv": "input"})
    with pytest.raises(InputError, match="is an input"):
        write_outputs(tmp_path, {"a.csv": content}, [tmp_path / ".." / tmp_path.name / "a.csv"])
    assert shown(tmp_path) == {source.name: "input"}


def test_obstacles_are_named_beforehand_and_checking_makes_no_folder(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match="not a folder"):
        check_outputs(tmp_path / "file" / "out", [])
    refused(tmp_path, OLD, r"a\.csv, which")
    check_outputs(tmp_path / "new" / "out", ["a.csv"])
    assert not (tmp_path / "new").exists()


def test_a_failure_to_write_leaves_earlier_outputs_as_they_were(tmp_path):
    write_outputs(tmp_path, OLD)
    with pytest.raises(TypeError):
        write_outputs(tmp_path, NEW | {"e.json": object()})
    assert shown(tmp_path) == OLD and not subfolders(tmp_path)


def fail_at_rename(patch, number, error):
    calls = count()

    def failing(move):
        def moved(source, target):
            if next(calls) == number:
                raise error
            return move(source, target)

        return moved

    for name in "rename", "replace":
        patch.setattr(Path, name, failing(getattr(Path, name)))


@pytest.mark.parametrize("number", range(7))  # three files out; three and the manifest in
def test_a_rename_that_fails_is_undone(tmp_path, monkeypatch, number):
    write_outputs(tmp_path, OLD)
    fail_at_rename(monkeypatch, number, PermissionError(errno.EACCES, "held open"))
    with pytest.raises(InputError, match="Close it if it is open"):
        write_outputs(tmp_path, NEW)
    assert shown(tmp_path) == OLD and not subfolders(tmp_path)


@pytest.mark.parametrize("number", range(7))
def test_a_kill_between_renames_is_undone_by_the_next_run(tmp_path, number):
    write_outputs(tmp_path, OLD)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(staging, "_discard", lambda _: None)  # a killed run clears nothing up
        fail_at_rename(patch, number, SystemExit())
        write_outputs(tmp_path, NEW)
    left = shown(tmp_path).items()
    assert left <= OLD.items() or left <= NEW.items()
    check_outputs(tmp_path, NEW)
    assert shown(tmp_path) == OLD and not subfolders(tmp_path)


def test_a_killed_run_frees_the_folder_and_its_staged_files_go(tmp_path):
    write_outputs(tmp_path, OLD)
    script = (
        "import os, pathlib, sys; from loadflock.tables.writing.output import write_outputs;"
        "os.fsync = lambda _: os._exit(9);"
        "write_outputs(pathlib.Path(sys.argv[1]), {'a.csv': 'new'})"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert shown(tmp_path) == OLD and subfolders(tmp_path)
    write_outputs(tmp_path, {"e.csv": "new"})
    assert not subfolders(tmp_path)


def test_runs_at_once_take_turns(tmp_path):
    def run(number):
        write_outputs(tmp_path, dict.fromkeys([*OLD, f"own{number}.csv"], str(number)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(6)))
    assert len({shown(tmp_path)[name] for name in OLD}) == 1
    assert sum(map(is_our_output, tmp_path.iterdir())) == len(OLD) + 6


@pytest.mark.skipif(os.name != "nt", reason="only Windows holds open files in place")
def test_a_file_held_open_is_named_and_nothing_changes(tmp_path):
    write_outputs(tmp_path, OLD)
    with (tmp_path / "c.csv").open("rb"), pytest.raises(InputError, match=r"c\.csv.*Close it"):
        write_outputs(tmp_path, NEW)
    assert shown(tmp_path) == OLD


@posix_only
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.html"])
def test_want_of_room_names_the_file(tmp_path, name):
    import resource

    frame = pl.DataFrame({"n": range(100_000)})
    content = {"a.csv": frame, "a.xlsx": [("n", frame)], "a.html": "x" * 100_000}[name]
    write_outputs(tmp_path, {name: "old"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(InputError) as refusal:
            write_outputs(tmp_path, {name: content})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"no room on the disk for {tmp_path / name}" in str(refusal.value)
    assert shown(tmp_path) == {name: "old"} and not subfolders(tmp_path)


@posix_only
def test_new_files_are_as_open_as_any_and_private_ones_stay_private(tmp_path):
    (tmp_path / "ordinary").touch()
    first, second = write_outputs(tmp_path, {"a.csv": "old", "b.csv": "old"})
    first.chmod(0o600)
    write_outputs(tmp_path, NEW)
    assert first.stat().st_mode & 0o777 == 0o600
    assert second.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
