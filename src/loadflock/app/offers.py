"""What a form's fields offer and begin with, and the check that a filled form kept to that."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import polars as pl

from loadflock.app.forms import METER_JOBS, Field, Form
from loadflock.app.runs import Run, Values
from loadflock.app.tariffs import check_inside, tariff_name
from loadflock.app.workbench import ASSIGNMENTS, Workbench
from loadflock.errors import InputError
from loadflock.language import Phrase, Text, phrases_of
from loadflock.meters.features.catalogue import SETS
from loadflock.meters.store.workbench import FOLDER
from loadflock.planning.tariffs.tariff import example_files

phrase = phrases_of("app")

_MAX_LETTERS = 2000
_MOST_VALUES = 2000  # of one column, to suggest
_MOST_GROUPS = 30  # of one column, to list beside files
# Options that take what an earlier run wrote: the commands, and the file.
_RESULTS = {
    "model": (("segment",), "model.json"),
    "previous": (("segment",), "model.json"),
    "previous_assignments": (("segment", "assign"), ""),
    "response": (("evaluate",), "effects.csv"),
}
_TABLE_RESULTS = {
    "model": (("cluster", "segment"), "model.json"),
    "previous": (("cluster",), "model.json"),
    "previous_assignments": (("cluster",), ASSIGNMENTS),
}
_TABLES = {"rfm": "customers.csv"} | dict.fromkeys(("segment", "assign", "cluster"), ASSIGNMENTS)


class Offer(NamedTuple):
    value: str
    label: Text
    detail: Text = ""


def purpose_of(field: Field) -> str | None:
    """Say which uploads a field takes. None if it takes none."""
    if field.kind != "path" or field.name in _RESULTS:
        return None
    return {"T": "tariff", "TARIFF": "tariff", "TABLE": "table"}.get(
        field.option.metavar, field.name
    )


def offers(bench: Workbench, field: Field) -> list[Offer]:
    """List what a field can be given. For one of free text, these are only suggestions."""
    if field.kind == "choice":
        return [Offer(value, field.word_for(value)) for value in field.choices]
    if field.kind == "text":
        return list(_suggestions(bench, field))
    if field.name in _RESULTS:
        commands, name = (_RESULTS if field.command in METER_JOBS else _TABLE_RESULTS)[field.name]
        return [_result(run, name) for run in bench.runs.done(*commands)]
    purpose = purpose_of(field)
    if purpose == "tariff":
        return list(tariffs(bench))
    uploads = (upload for upload in bench.uploads.all() if upload.purpose == purpose)
    found = [Offer(each.place, each.title, f"{each.time:%Y-%m-%d %H:%M}") for each in uploads]
    if purpose == "table":
        found += [_result(run, _TABLES[run.command]) for run in bench.runs.done(*_TABLES)]
    return found + list(
        _groups(bench, _MOST_GROUPS) if "COLUMN=VALUE" in field.option.metavar else ()
    )


def title_of(run: Run) -> Phrase:
    """Name a run."""
    return phrase("run_title", number=run.number, job=phrase(f"job_{run.command}"))


def _result(run: Run, name: str) -> Offer:
    return Offer(f"{run.place}/{name}".rstrip("/"), title_of(run), f"{run.started:%Y-%m-%d %H:%M}")


def tariffs(bench: Workbench) -> Iterator[Offer]:
    """List the user's own tariffs, those that were designed, and the examples."""
    for upload in bench.uploads.all():
        names = upload.names if upload.purpose == "tariff" else ()
        for name in (name for name in names if len(names) == 1 or name.endswith(".toml")):
            place = (path := upload.folder / name).relative_to(bench.store).as_posix()
            yield Offer(place, tariff_name(path), f"{upload.time:%Y-%m-%d %H:%M}")
    for run in bench.runs.done("design")[:3]:
        for path in sorted(bench.path(run.place).glob("*.toml")):
            yield Offer(f"{run.place}/{path.name}", tariff_name(path), title_of(run))
    for name, path in example_files().items():
        yield Offer(name, tariff_name(path), phrase("example"))


def _suggestions(bench: Workbench, field: Field) -> Iterator[Offer]:
    if field.name == "where" and field.command in METER_JOBS:
        yield from _groups(bench, _MOST_VALUES)
    elif field.name in ("first_date", "last_date"):
        yield from (Offer(month, month) for month in bench.contents.summary.months["month"][::-1])
    elif field.name == "features":
        yield from (Offer(name, name, phrase(f"set_{name}")) for name in SETS)
    elif field.name == "current_column":
        yield from (Offer(name, name) for name in bench.contents.summary.columns)


def _groups(bench: Workbench, most: int) -> Iterator[Offer]:
    """Offer COLUMN=VALUE for each of the customers' columns that has few enough values."""
    customers = bench.contents.days.customers if bench.contents.has_readings else None
    for column in () if customers is None else customers.drop("id"):
        if len(values := column.cast(pl.String).drop_nulls().unique()) <= most:
            conditions = (f"{column.name}={value}" for value in values.sort())
            yield from (Offer(condition, condition) for condition in conditions)


def first_values(bench: Workbench, form: Form) -> Values:
    """Return a job's last settings, brought up to the latest segments and readings."""
    if form.command == "import":
        return {"files": [upload.place for upload in bench.new_uploads[:1]]}
    last = bench.runs.latest(form.command)
    values = dict(last.values) if last and form.has_results else {}
    if form.command in METER_JOBS:
        for name in ("first_date", "last_date", "where"):
            values.pop(name, None)
        values |= _latest(bench, form)
    return {name: own for name, own in values.items() if name in form.fields}


def _latest(bench: Workbench, form: Form) -> Values:
    if (placing := bench.placing) is None:
        return {}
    model = [bench.model_place(placing)]
    values = {"model": model, "previous": model, "previous_assignments": [placing.place]}
    if (fit := bench.runs.latest("segment")) and "tariff" in fit.values:
        values["tariff"] = fit.values["tariff"]
        if not bench.runs.latest(form.command):
            values["current"] = fit.values["tariff"]
    if form.command == "assign" and (end := bench.contents.summary.last_date):
        start = end.replace(day=1)
        with suppress(OSError, KeyError, ValueError):
            if (placed_to := bench.period_of(placing)[1]) < end:
                start = placed_to + timedelta(days=1)
        values |= {"first_date": [str(start)], "last_date": [str(end)]}
    return values


def given_values(form: Form, sent: Mapping[str, Sequence[str]]) -> Values:
    """Return what was typed or picked in a form's own fields."""
    texts = {name: [text.strip() for text in sent.get(name, ())] for name in form.fields}
    filled = {name: list(dict.fromkeys(filter(None, own))) for name, own in texts.items()}
    return {name: own for name, own in filled.items() if own}


def faults(bench: Workbench, form: Form, values: Values) -> dict[str, Text]:
    """Say what is wrong in each field. Only a command can judge a setting, so it is left to."""
    found: dict[str, Text] = {}
    for name, field in form.fields.items():
        try:
            _check(bench, field, values.get(name, []))
        except InputError as error:
            found[name] = error.message
    return found


def _check(bench: Workbench, field: Field, given: list[str]) -> None:
    if field.option.is_required and not given:
        raise InputError(phrase("needed"))
    is_too_many = len(given) > (_MOST_VALUES if field.option.is_repeated else 1)
    if is_too_many or any(len(text) > _MAX_LETTERS or "\0" in text for text in given):
        raise InputError(phrase("too_long"))
    if field.kind != "path" or not given:
        return
    if not set(given) <= {offer.value for offer in offers(bench, field)}:
        raise InputError(phrase("not_offered"))
    for place in given:
        path = bench.path(place)
        for inner in path.rglob("*") if path.is_dir() else ():
            bench.path(str(Path(place, inner.relative_to(path))))
        if purpose_of(field) == "tariff" and place.startswith(f"{FOLDER}/"):
            check_inside(path)
