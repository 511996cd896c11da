"""The sentences and blocks that only some data calls for."""

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.language import Verbatim
from loadflock.planning import groups
from loadflock.report.rendering import report_html
from loadflock.tables.writing.xlsx import write_workbook
from tests.customers.building import three_groups
from tests.planning import building as planning
from tests.segments.building import day_table, homes_kwh


def said(result, folder):
    """The findings and notes, once it is clear that both languages can be saved."""
    for lang in ("en", "zh"):
        loadflock.save(result, folder / lang, lang)
    return " ".join(result.findings + result.notes)


def test_agreement_is_drawn_with_rare_labels_as_other(tmp_path):
    table, truth = three_groups()
    labels = np.array(["a", "b", "c"], object)[truth]
    labels[:2] = "Ann Lee"
    result = loadflock.cluster_table(
        table.with_columns(kind=labels.astype(str)), k=3, label_column="kind"
    )
    assert "agree closely with “kind”" in said(result, tmp_path)
    chart = loadflock.figures(result)["agreement"]
    assert chart.layout.xaxis.ticktext == ("a", "b", "c", "Other")
    assert sum(int(cell or 0) for row in chart.data[0].text for cell in row) == len(table)


def test_a_refit_names_the_segments_that_came_and_went(tmp_path):
    before = loadflock.segment(day_table(homes_kwh({"low": 20, "night": 20, "day": 20})[0]), k=3)
    after = day_table(homes_kwh({"low": 20, "large": 20, "day": 20})[0])
    text = said(loadflock.segment(after, previous=before, k=3), tmp_path)
    assert "New since the previous model: “Large and volatile”." in text
    assert "No longer found: “Night heavy”." in text


def test_the_choice_of_k_counts_a_distant_group_of_outliers(tmp_path):
    centres = np.repeat([[0, 0], [12, 0], [0, 12], [300, 300]], [300, 300, 300, 40], axis=0)
    table = pl.DataFrame(np.random.default_rng(0).normal(centres), ["a", "b"])
    result = loadflock.cluster_table(table, logs=False)
    scan = result.fit.scan
    assert (scan.chosen, scan.reason, scan.outlying_groups, len(result.segments)) == (
        3,
        "gaps",
        1,
        4,
    )
    assert "each given one more segment: 1" in result.summary()["fit"]["scan"]["reason"]


def test_the_peak_day_adds_up_to_the_system_peak_with_homes_that_have_no_segment():
    kwh, _ = homes_kwh({"low": 20, "night": 20})
    result = loadflock.segment(day_table(kwh, status=["ok"] * 34 + ["new"] * 6), k=2)
    assert result.load.peak.kw == pytest.approx(kwh.sum(axis=0).max())
    layers = loadflock.figures(result)["peak_day"].data
    assert layers[-1].name == "Not segmented"
    stacked = np.sum([layer.y for layer in layers], axis=0)
    assert stacked.max() == pytest.approx(result.load.peak.kw, rel=1e-3)
    assert "of the segmented homes' part of the system peak" in result.findings[1]
    peak = np.unravel_index(kwh.sum(axis=0).argmax(), kwh.shape[1:])
    assert f"a further {kwh[34:, *peak].sum():.3g} kW" in report_html(result, "en")


def test_classify_warns_of_a_guess_and_of_rows_that_give_each_other_away(tmp_path):
    rng = np.random.default_rng(0)
    walk = pl.DataFrame(rng.normal(size=(400, 3)).cumsum(axis=0), ["a", "b", "c"])
    new = pl.DataFrame({"a": [0.5, None], "b": [0.5, None], "c": [0.5, None], "y": ["p", "q"]})
    result = loadflock.classify(walk.with_columns(y=rng.choice(["p", "q"], 400)), "y", predict=new)
    keys = [phrase.key for phrase in result.report().all_findings(result)]
    assert {"classify.no_better", "classify.adjacent", "classify.unmeasured"} <= set(keys)
    assert "group_column" in said(result, tmp_path)


def test_only_too_little_data_turns_a_failed_fit_into_a_note(monkeypatch):
    alike = planning.day_table(np.ones((40, 30, 24)))
    assert any("too few or too alike" in note for note in loadflock.rank_targets(alike).notes)
    with pytest.raises(loadflock.InputError, match="cannot be told apart"):
        loadflock.rank_targets(alike, k=3)

    def refuse(*_):
        raise loadflock.InputError(Verbatim("something else"))

    monkeypatch.setattr(groups, "fit_homes", refuse)
    with pytest.raises(loadflock.InputError, match="something else"):
        loadflock.rank_targets(alike)


def test_a_fault_in_a_fit_is_not_blamed_on_the_user(monkeypatch):
    def fail(*_):
        raise ValueError("our own fault")

    monkeypatch.setattr(loadflock.PSOFuzzyCMeans, "fit", fail)
    with pytest.raises(ValueError, match="our own fault") as caught:
        loadflock.cluster_table(three_groups()[0], k=3)
    assert not isinstance(caught.value, loadflock.InputError)


TABLE = pl.DataFrame({"id": list("abcdef"), "x": [1.5, 2, 3, 7, 8, 9], "y": list("pppqqq")})


@pytest.mark.parametrize(
    ("keywords", "code"),
    [
        ({"k": 50}, "k_too_large"),
        ({"test_groups": "a"}, "groups_need_column"),
        ({"group_column": "y"}, "group_is_label"),
        ({"group_column": "id", "test_groups": "z"}, "no_such_group"),
        ({"ignore": "x"}, "no_features"),
        ({"labels": pl.DataFrame({"id": ["a", "a", "b"], "y": list("pqp")})}, "two_labels"),
        ({"labels": pl.DataFrame({"id": ["v", "w"], "y": list("pq")})}, "no_id_in_common"),
        ({"predict": pl.DataFrame({"z": [1.5, 2]})}, "lacks_columns"),
    ],
)
def test_refusals_have_a_code_and_both_languages(keywords, code):
    with pytest.raises(loadflock.InputError) as caught:
        loadflock.classify(TABLE, "y", **keywords)
    assert caught.value.code == f"classify.{code}"
    assert "--" not in str(caught.value) and not caught.value.render("zh").isascii()


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ("tables.formats.excel.new_path", "meters.xlsx"),
        ("meters.reading.formats.green_button._tag", "meters.xml"),
    ],
)
def test_a_fault_in_a_reader_is_not_blamed_on_the_file(step, name, monkeypatch, tmp_path):
    write_workbook(tmp_path / "meters.xlsx", [("a", TABLE)])
    (tmp_path / "meters.xml").write_text("<feed><UsagePoint/></feed>", "utf-8")
    monkeypatch.setattr(f"loadflock.{step}", lambda *_: {}["our own fault"])
    with pytest.raises(KeyError, match="our own fault"):
        loadflock.read_meters(tmp_path / name)
