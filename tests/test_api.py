"""What every public name, and every result, promises a Python caller."""

import ast
import inspect
import json
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from html import unescape
from importlib.metadata import version
from typing import Any

import polars as pl
import pytest

import loadflock
from loadflock.customers.classify.inputs import ClassifySettings
from loadflock.customers.compare.api import NOT_COMPARED, CompareSettings
from loadflock.customers.rfm.api import RfmSettings
from loadflock.customers.segment.settings import TableSettings
from loadflock.households.api import SegmentSettings
from loadflock.meters.days import MeterResult
from loadflock.planning.areas.api import AreaSettings
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.events.api import EvaluateSettings
from loadflock.planning.forecasts.api import ForecastSettings
from loadflock.planning.targets.api import TargetSettings
from loadflock.planning.tariffs.api import TariffSettings
from loadflock.report.rendering import report_html
from loadflock.table_options import TableOptions
from tests.customers.building import three_groups

# Each job, and the class that checks its keywords.
JOBS = {
    "segment": SegmentSettings,
    "compare_tariffs": TariffSettings,
    "design_tariff": DesignSettings,
    "rank_targets": TargetSettings,
    "evaluate_events": EvaluateSettings,
    "forecast": ForecastSettings,
    "assess_areas": AreaSettings,
    "cluster_table": TableSettings,
    "assign_table": TableOptions,
    "rfm": RfmSettings,
    "classify": ClassifySettings,
    "compare_methods": CompareSettings,
}
# The engine tests its own docstrings.
ELSEWHERE = "loadflock.cluster"
PUBLIC = {name: getattr(loadflock, name) for name in loadflock.__all__}
NAMES = [name for name, each in PUBLIC.items() if not each.__module__.startswith(ELSEWHERE)]
MARKUP = "<img src=x onerror=alert(1)>"


def section(name, heading):
    """The names that a numpydoc section describes, each with its type."""
    found = re.search(rf"(?ms)^{heading}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(PUBLIC[name]))
    entries = re.findall(r"(?m)^(\w[\w, ]*?)(?: : (.*))?$", found[1])
    return {each: kind for names, kind in entries for each in names.split(", ")}


@pytest.mark.parametrize("name", NAMES)
def test_each_name_has_an_example_for_the_tests_of_the_docs_to_run(name):
    assert ">>> " in PUBLIC[name].__doc__


@pytest.mark.parametrize("name", [name for name in NAMES if inspect.isfunction(PUBLIC[name])])
def test_each_parameter_is_real_typed_and_described(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert all(p.kind != p.VAR_KEYWORD and p.annotation is not p.empty for p in parameters.values())
    # Dask is optional, so its client cannot be named.
    assert {key for key, p in parameters.items() if p.annotation is Any} <= {"scheduler"}
    returned = inspect.signature(PUBLIC[name]).return_annotation
    if getattr(returned, "__module__", "").startswith("loadflock") or isinstance(returned, str):
        assert getattr(returned, "__name__", returned) in PUBLIC
    assert section(name, "Parameters").keys() == parameters.keys()
    assert "\nReturns\n" in inspect.getdoc(PUBLIC[name])


def defaults_of(name):
    """A job's settings when none is given."""
    return JOBS[name].picked_from(PUBLIC[name].__kwdefaults__)


@pytest.mark.parametrize(("name", "settings"), JOBS.items())
def test_a_job_takes_each_of_its_settings_and_shows_the_true_default(name, settings):
    parameters, defaults = inspect.signature(PUBLIC[name]).parameters, defaults_of(name)
    unused = NOT_COMPARED if name == "compare_methods" else set()
    assert settings.model_fields.keys() - parameters.keys() == unused
    for key, field in settings.model_fields.items():
        assert field.is_required() or field.default == getattr(defaults, key), key
    for key, kind in section(name, "Parameters").items():
        if stated := re.search(r", default (.*)", kind):
            assert ast.literal_eval(stated[1]) == getattr(defaults, key), key


def test_the_version_is_that_of_the_package():
    assert loadflock.__version__ == version("loadflock")


@pytest.fixture(scope="module")
def days():
    return loadflock.read_meters(loadflock.demo_homes(40, 28).readings)


@pytest.fixture(scope="module")
def results(days, tmp_path_factory):
    table = three_groups()[0].rename({"age": MARKUP})
    sales = pl.DataFrame({"customer": ["A", "B"], "date": "2025-01-05", "amount": [60, 15]})
    events = pl.DataFrame({"date": ["2025-01-15"], "hours": "18:00-21:00", "kind": MARKUP})
    months = [f"2025-{month:02}" for month in range(1, 13)]
    bills = pl.DataFrame({"id": "A", "month": months, "kWh": range(200, 320, 10)})
    segments, groups = loadflock.segment(days, k=4), loadflock.cluster_table(table, k=3)
    in_areas = replace(days, customers=days.meters.select("id", area=pl.lit(MARKUP)))
    every = [
        segments,
        groups,
        loadflock.describe_home(
            days, "00350001", run=segments, tariff={"name": MARKUP, "price": 1}
        ),
        loadflock.compare_tariffs(days, "basic", {"name": MARKUP, "price": 1}, model=segments),
        loadflock.design_tariff(days, {"name": MARKUP, "price": 1}, model=segments),
        loadflock.rank_targets(days, model=segments),
        loadflock.evaluate_events(days, events, model=segments),
        loadflock.forecast(days, model=segments),
        loadflock.forecast(loadflock.read_meters(bills)),
        loadflock.assess_areas(in_areas, {MARKUP: 50}, model=segments),
        loadflock.import_meters(loadflock.demo_homes(8, 28).readings, tmp_path_factory.mktemp("s")),
        loadflock.rfm(sales),
        loadflock.classify(table, "segment_name", labels=groups),
        loadflock.compare_methods(groups, runs=2, restarts=2),
    ]
    every += [each.summary for each in every if isinstance(each, loadflock.MeterImport)]
    return {type(result).__name__: result for result in every}


KINDS = [name for name in NAMES if getattr(PUBLIC[name], "kind", None)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_explains_itself(results, kind, tmp_path):
    result = results[kind]
    assert isinstance(result.findings, list) and isinstance(result.notes, list)
    assert result.findings and json.dumps([*result.findings, *result.notes])
    chinese = [finding.render("zh") for finding in result.findings]
    assert loadflock.save(result, tmp_path, "zh").findings == chinese != result.findings
    assert kind in repr(result) and len(repr(result)) < 160
    view = result._repr_html_()
    assert view.count("<li>") == len(result.findings) + len(result.notes)
    assert "<img" not in view and "00350001" not in view
    assert isinstance(result.table, pl.DataFrame)
    assert [name for name in section(kind, "Attributes") if not hasattr(result, name)] == []


@pytest.mark.parametrize("kind", [kind for kind in KINDS if issubclass(PUBLIC[kind], MeterResult)])
def test_a_result_on_meters_says_first_how_they_were_read(results, kind):
    [read_as] = [finding for finding in results[kind].findings if finding.startswith("Read as kWh")]
    html = report_html(results[kind], "en")
    assert read_as in unescape(html[: html.index("</aside>")])
    assert html.index("</aside>") < html.index('<nav class="contents">')


def test_an_inspection_explains_itself():
    readings = pl.DataFrame({"date": ["2024-07-01", "2024-07-02"], "kWh": [8, 9]})
    found = loadflock.inspect_meters(readings)
    assert repr(found) == "<Inspection: 'One meter used 17.0 kWh from 2024-07-01 to 2024-07-02.'>"
    assert found.notes[0].startswith("Read as kWh") and found.notes[0] in found._repr_html_()


def test_a_segments_name_is_a_string_that_renders_in_chinese(results):
    names = {segment.name: segment for segment in results["HouseholdSegmentation"].segments}
    name = pickle.loads(pickle.dumps(names["Night heavy"].name))
    assert (f"{name:>12}", repr(name), name.render("zh")) == (
        " Night heavy",
        "'Night heavy'",
        "夜间用电型",
    )
    rows = results["HouseholdSegmentation"].assignments.filter(pl.col("segment_name") == name)
    assert len(rows) == names[name].size


def test_a_subclass_of_a_result_saves(results, tmp_path):
    @dataclass(frozen=True)
    class Annotated(loadflock.Targets):
        author: str = "us"

    targets = results["Targets"]
    mine = Annotated(**{field.name: getattr(targets, field.name) for field in fields(targets)})
    assert loadflock.save(mine, tmp_path).findings == targets.findings


def test_a_result_serves_as_a_model_an_earlier_run_or_a_table(days, results):
    year = results["HouseholdSegmentation"]
    assert loadflock.load_model(year) is year.model
    refit = loadflock.segment(days, previous=year, previous_assignments=year, k=4)
    assert refit.migration.moved_share == 0
    assert set(results["Targets"].homes["segment_name"]) == {each.name for each in year.segments}
    assert results["MethodComparison"].k == 3 and results["Classification"].test.accuracy == 1
    assert loadflock.cluster_table(results["Rfm"], k=2).status_counts == {"ok": 2}
    with pytest.raises(loadflock.InputError, match="A Forecast holds no model"):
        loadflock.assign(days, results["Forecast"])


def test_one_kind_of_result_imports_no_other():
    script = (
        "import sys, loadflock; loadflock.TableSegmentation.report(); loadflock.Rfm.report(); "
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "pages.cluster" in loaded
    assert not re.findall(r"loadflock\.(?:planning|households|customers\.classify)|plotly", loaded)
