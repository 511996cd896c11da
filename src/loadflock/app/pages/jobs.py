"""The form of each job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

from loadflock.app import offers
from loadflock.app.forms import FIRST_OPTIONS, METER_JOBS, Field, Form, form_of
from loadflock.app.offers import Offer
from loadflock.app.pages.shared import bench, run_numbered
from loadflock.app.runs import Remark, Values
from loadflock.language import Text, phrases_of

pages = Blueprint("jobs", __name__)
phrase = phrases_of("app")


@dataclass(frozen=True)
class Filled:
    """A form with its values, and what is wrong with them."""

    form: Form
    values: Values
    faults: Mapping[str, Text]
    columns: Sequence[str] = ()  # of the file in doubt

    def offers(self, field: Field) -> list[Offer]:
        """List what a field offers. A value that is gone stays, so none is dropped unseen."""
        if field.kind == "text" and "COLUMN" in field.option.metavar.split("|") and self.columns:
            return [Offer(name, name) for name in self.columns]
        found = offers.offers(bench, field)
        known = {offer.value for offer in found}
        others = (own for own in self.values.get(field.name, ()) if own not in known)
        if field.kind == "path":
            return found + [Offer(own, own.rpartition("/")[2], phrase("gone")) for own in others]
        return found + [Offer(own, own) for own in others if field.kind == "choice"]

    def labels(self, field: Field) -> list[Text]:
        """Return a field's values as its list shows them."""
        labels = {offer.value: offer.label for offer in self.offers(field)}
        return [labels.get(own, field.word_for(own)) for own in self.values[field.name]]

    def remedies(self, error: Remark) -> Iterator[tuple[Field, str]]:
        """Yield the settings that might settle an error, but none that it gives as an example."""
        for name, suggested in error.options.items():
            field = self.form.fields.get(name)
            if not field or not suggested or field.kind == "path" or field.option.metavar == "DATE":
                continue
            for value in dict.fromkeys([*suggested, *field.choices]):
                is_known = field.option.metavar != "COLUMN" or {*value.split(",")} <= {
                    *self.columns
                }
                if is_known and [value] != self.values.get(name):
                    yield field, value

    def takes(self, field: Field) -> str | None:
        return offers.purpose_of(field)

    def is_open(self, fields: list[Field]) -> bool:
        """Tell whether a folded group of fields holds anything to see."""
        return any(self.values.get(own.name) or own.name in self.faults for own in fields)


def _form_named(command: str) -> Form:
    return form_of(command) if command in FIRST_OPTIONS else abort(404)


@pages.get("/jobs/<command>")
def show(command: str) -> str:
    form = _form_named(command)
    like = request.args.get("like", type=int)
    values = run_numbered(like).values if like else offers.first_values(bench, form)
    values = values | offers.given_values(form, request.args.to_dict(flat=False))
    return _render(Filled(form, values, {}))


def _render(filled: Filled) -> str:
    needs_data = filled.form.command in METER_JOBS and not bench.contents.has_readings
    return render_template("job.html", filled=filled, needs_data=needs_data)


@pages.post("/jobs/<command>")
def start(command: str) -> Any:
    form, sent = _form_named(command), request.form.to_dict(flat=False)
    if suggested := request.form.get("suggested"):
        name, _, value = suggested.partition("=")
        sent[name] = [value]
    values = offers.given_values(form, sent)
    if faults := offers.faults(bench, form, values):
        return _render(Filled(form, values, faults)), 422
    run = bench.queue.submit(command, values, g.lang)
    if like := request.form.get("then_like", type=int):
        return redirect(url_for(".show", command=run_numbered(like).command, like=like), 303)
    return redirect(url_for("runs.show", number=run.number), 303)
