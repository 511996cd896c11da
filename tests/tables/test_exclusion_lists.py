"""Every line of an exclusion list is matched, reported, or plainly a heading."""

import polars as pl
import pytest

from loadflock import InputError
from loadflock.planning.targets.exclusions import read_exclusions

IDS = pl.Series(["E100", "E101", "00350003", "00350004", "7"])


def account(text, tmp_path, encoding=None):
    (path := tmp_path / "list.csv").write_bytes(text.replace("|", "\n").encode(encoding or "utf-8"))
    return read_exclusions(path, encoding).account(IDS)


@pytest.mark.parametrize(
    "text",
    [
        "E100|00350003",
        "meter_id,reason|E100,dialysis|00350003,dialysis",
        "E100,dialysis|00350003,dialysis",
        "Medical list||name;id;age|Ann;e100;7|Bo;350003;61",
        "E100，00350003",
        'E-100|"350,003"',
        "E100|0035 0003",
        "E100 (dialysis)|00350003 # oxygen",
    ],
)
def test_listed_homes_are_excluded(text, tmp_path):
    found = account(text, tmp_path)
    assert IDS.filter(found.excluded).to_list() == ["E100", "00350003"]
    assert (found.matched, found.unmatched) == (2, ())


def test_every_line_is_accounted_for(tmp_path):
    found = account("id|E100|E999|see the nurse", tmp_path, "cp1250")
    assert (found.matched, len(found.unmatched), found.notes) == (1, 1, 2)
    assert found.unmatched[0].endswith('list.csv:3: "E999"')


@pytest.mark.parametrize("text", ["X1|X2", "E100|3.50003E+17", "", "meter_id,reason", "Ann|Bo"])
def test_a_list_that_cannot_be_trusted_is_refused(text, tmp_path):
    with pytest.raises(InputError):
        account(text, tmp_path)
