"""Writing a tariff in a form, starting from any that is at hand."""

from pathlib import Path
from typing import Any, get_args

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

import loadflock
from loadflock.app import offers
from loadflock.app.pages.shared import attachment, bench
from loadflock.app.tariffs import as_keys, as_texts, fits_form
from loadflock.app.uploads import safe_name
from loadflock.errors import InputError
from loadflock.language import Text
from loadflock.planning.design.drafting import toml_text
from loadflock.planning.tariffs.tariff import DayChoice, example_files

pages = Blueprint("tariffs", __name__)


@pages.get("/tariffs")
def show() -> Any:
    if (like := request.args.get("like")) is None:
        return _render({})
    if like not in (offer.value for offer in offers.tariffs(bench)):
        abort(404)
    path = _path(like)
    if "download" in request.args or not fits_form(path):
        return attachment(path.read_bytes(), path.name)
    return _render(as_texts(loadflock.load_tariff(path), g.lang))


def _path(place: str) -> Path:
    return example_files().get(place) or bench.path(place)


def _render(texts: dict[str, list[str]], fault: Text | None = None) -> str:
    listed = list(offers.tariffs(bench))
    editable = {offer.value for offer in listed if fits_form(_path(offer.value))}
    context = {"tariffs": listed, "editable": editable, "days": get_args(DayChoice)}
    return render_template("tariffs.html", texts=texts, fault=fault, **context)


@pages.post("/tariffs")
def save() -> Any:
    texts = request.form.to_dict(flat=False)
    try:
        tariff = loadflock.load_tariff(as_keys(texts))
        name = safe_name(f"{str(tariff.name)[:40].replace('/', '_')}.toml")
        upload = bench.uploads.add("tariff", name, toml_text(tariff).encode())
    except InputError as error:
        return _render(texts, error.message), 422
    return redirect(url_for("jobs.show", command="tariff", proposed=upload.place), 303)
