"""Lists, forms and tariffs, without a server."""

import re
import shlex
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loadflock
from loadflock.app import forms, tariffs
from loadflock.app.columns import columns_of
from loadflock.app.lists import BLANK, Listing, Query, read_list
from loadflock.app.rows import excerpts
from loadflock.app.runs import Run
from loadflock.cli import COMMANDS
from loadflock.errors import InputError
from loadflock.language import has_phrase, say
from loadflock.planning.tariffs.tariff import example_files
from loadflock.tables.writing.output import write_outputs

SCHEMA = {"id": pl.String, "kind": pl.String, "kwh": pl.Float64}
ROW = st.tuples(
    st.text("0aB.*台", min_size=1, max_size=3),
    st.sampled_from(["flat", "flat two", None]),
    st.none() | st.integers(-5, 5).map(float),
)
TESTS = {
    "> 1": lambda kwh: kwh > 1,
    "≤-2": lambda kwh: kwh <= -2,
    "-3--1": lambda kwh: -3 <= kwh <= -1,
    "４至２": lambda kwh: 2 <= kwh <= 4,
    "<>0": lambda kwh: kwh != 0,
}


def listing_of(rows, schema=SCHEMA):
    return Listing(pl.DataFrame(rows, schema, orient="row"), columns_of("segment"))


@given(
    st.lists(ROW, max_size=40),
    st.sampled_from(["", "b", ".", "台 flat"]),
    st.sampled_from(["flat", BLANK]),
    st.sampled_from(list(TESTS)),
)
def test_a_query_finds_what_a_loop_does(rows, search, kind, test):
    rows = [*rows, ("b.台", "flat", 2.0)]
    found = [
        number
        for number, (id_, own, kwh) in enumerate(rows)
        if all(word in f"{id_}\n{own or ''}".lower() for word in search.split())
        and (own or BLANK) == kind
        and kwh is not None
        and TESTS[test](kwh)
    ]
    query = Query(search, {"kind": kind, "kwh": test}, "kwh", descending=True)
    assert listing_of(rows).find(query).to_list() == sorted(found, key=lambda n: -rows[n][2])


def test_shares_are_filtered_as_they_are_shown():
    listing = listing_of([(0.2,), (0.7,)], {"likely_car": pl.Float64})
    for wanted in (">50", ">= 50%", "70", ">0.5"):
        assert listing.find(Query(filters={"likely_car": wanted}))[-1] == 1
    with pytest.raises(InputError, match="no filter"):
        listing.find(Query(filters={"likely_car": "high"}))


def test_a_number_alone_finds_the_cells_that_show_it():
    listing = listing_of([(13.24,), (13.26,), (4801.4,)], {"kwh": pl.Float64})
    found = [listing.find(Query(filters={"kwh": own})).to_list() for own in ("13.2", "4,801")]
    assert found == [[0], [2]]


def test_a_list_is_read_back_as_it_was_written(tmp_path):
    columns = {
        "id": ["1", "2"],
        "account": ["007", "8"],
        "=note": ["=1+1", "'a"],
        "kwh": [1.5, None],
    }
    [path] = write_outputs(tmp_path, {"list.csv": pl.DataFrame(columns)})
    assert read_list(path).to_dict(as_series=False) == columns


@pytest.mark.parametrize("heading", ["id,date,kWh", "<feed>"])
def test_the_rows_around_a_line_are_shown_under_their_numbers(tmp_path, heading):
    lines = [heading, *(f"台区{number},2025-01-01,1" for number in range(2, 100))]
    (path := tmp_path / "readings.csv").write_text("\n".join(lines), "gbk")
    [shown] = excerpts(path, line=50)
    assert 50 in shown.rows
    assert all(",".join(cells) == lines[number - 1] for number, cells in shown.rows.items())


@pytest.mark.parametrize(
    ("command", "file", "column", "code", "word"),
    [
        ("design", "designs.csv", "reason", "lowest_peak", "峰值最低"),
        ("evaluate", "rebound.csv", "phase", "before", "事件前"),
        ("evaluate", "rebound.csv", "the_users_own", "before", "before"),
    ],
)
def test_codes_are_shown_in_the_words_of_the_workbook(command, file, column, code, word):
    assert say(columns_of(command, file).shown(column, code), "zh") == word


def test_every_command_has_a_form_or_a_page():
    pages = {"app", "demo", "inspect", "imports", "rename", "home"}
    assert set(COMMANDS) - pages == set(forms.FIRST_OPTIONS)
    for command in forms.FIRST_OPTIONS:
        assert has_phrase(f"app.job_{command}") and has_phrase(f"app.about_{command}")
        fields = forms.form_of(command).fields.values()
        assert all(own.kind == "path" for own in fields if own.option.kind is Path)
        assert not {"out", "config", "scheduler", "work_folder"} & {own.name for own in fields}


def test_every_phrase_that_a_template_names_exists():
    templates = Path(forms.__file__).with_name("templates").glob("*.html")
    text = "".join(path.read_text("utf-8") for path in templates)
    names = set(re.findall(r"""word\(["']([\w.]+)["'](?! ~)""", text))
    assert len(names) > 100
    assert [own for own in names if not has_phrase(own if "." in own else f"app.{own}")] == []


@given(st.lists(st.text("-a '\"$;`\\台", min_size=1, max_size=5), min_size=1, max_size=3))
def test_typed_text_stays_one_argument(ids):
    run = Run(number=1, command="erase", values={"ids": ids}, lang="en", started=datetime.now())
    arguments = forms.form_of("erase").arguments(run, Path("store"))
    assert shlex.split(forms.as_typed(arguments, is_windows=False))[1:] == arguments
    words = ["store", *ids]
    assert arguments in (["erase", *words, "--lang", "en"], ["erase", "--lang", "en", "--", *words])
    assert "--" in arguments or not any(own.startswith("-") for own in ids)


def test_powershell_gets_quotes_of_its_own():
    typed = forms.as_typed(["--where", "a=it's $b", r"D:\store", "a,b"], is_windows=True)
    assert typed == r"loadflock --where 'a=it''s $b' D:\store 'a,b'"


@pytest.mark.parametrize("name", example_files())
def test_the_tariff_form_loses_nothing(name):
    tariff = loadflock.load_tariff(name)
    assert tariffs.fits_form(example_files()[name]) == (not tariff.seasons and not tariff.demand)
    if tariffs.fits_form(example_files()[name]):
        again = loadflock.load_tariff(
            tariffs.as_keys(tariffs.as_texts(tariff, "en") | {"name": ["x"]})
        )
        names = {"name": True, "name_zh": True}
        apart = names | {"format": True, "example": True, "windows": {"__all__": names}}
        assert again.model_dump(exclude=apart) == tariff.model_dump(exclude=apart)
