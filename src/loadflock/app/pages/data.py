"""The store's imports, and the files that were uploaded."""

from functools import cache
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from loadflock.app.forms import FIRST_OPTIONS, form_of
from loadflock.app.offers import offers, purpose_of
from loadflock.app.pages.overview import key_figures
from loadflock.app.pages.shared import bench
from loadflock.app.rows import excerpts
from loadflock.app.uploads import PIECE_BYTES, Upload
from loadflock.language import Phrase, Text, say
from loadflock.report.page import Bullets, KeyFigures
from loadflock.report.pages.store import contents

pages = Blueprint("data", __name__)


class _Announced(BaseModel):
    """The field that files were picked for, and their names and sizes."""

    command: str
    field: str
    files: list[tuple[str, NonNegativeInt]] = Field(default_factory=list)


@pages.get("/data")
def show() -> str:
    held = bench.contents
    return render_template(
        "data.html",
        summary=[
            KeyFigures(list(key_figures(held.summary))),
            Bullets(list(contents(held.summary))),
        ],
        imports=held.imports.reverse().to_dicts(),
        runs={run.outcome.import_number: run for run in bench.runs.done("import")},
        uploads=bench.uploads.all(),
        purposes=_purposes(),
    )


@cache
def _purposes() -> dict[str | None, Text]:
    """Name each purpose of an upload by the first field that has it."""
    fields = [own for command in FIRST_OPTIONS for own in form_of(command).fields.values()]
    labels = {purpose_of(own): own.label for own in reversed(fields)}
    return labels | {"tariff": Phrase("app.part_tariffs")}


def _announced() -> tuple[_Announced, Any]:
    try:
        asked = _Announced.model_validate_json(request.get_data())
    except ValidationError:
        abort(400)
    fields = form_of(asked.command).fields if asked.command in FIRST_OPTIONS else {}
    if asked.field not in fields or not purpose_of(fields[asked.field]):
        abort(400)
    return asked, fields[asked.field]


@pages.post("/uploads")
def begin_upload() -> Any:
    asked, field = _announced()
    number = bench.uploads.begin(str(purpose_of(field)), asked.files)
    return {"url": url_for(".finish_upload", number=number), "piece": PIECE_BYTES}


@pages.put("/uploads/<int:number>/<int:index>/<int:offset>")
def take_piece(number: int, index: int, offset: int) -> Any:
    bench.uploads.write(number, index, offset, request.get_data())
    return {}


@pages.post("/uploads/<int:number>")
def finish_upload(number: int) -> Any:
    """Put an upload in place, and say what its field now offers of it."""
    _, field = _announced()
    upload = bench.uploads.finish(number)
    folder = upload.folder.relative_to(bench.store).as_posix()
    new = (offer for offer in offers(bench, field) if offer.value.startswith(folder))
    return {"offers": [(offer.value, say(offer.label, bench.lang)) for offer in new]}


def _upload_numbered(number: int) -> Upload:
    return next((own for own in bench.uploads.all() if own.number == number), None) or abort(404)


@pages.get("/uploads/<int:number>")
def look(number: int) -> str:
    upload = _upload_numbered(number)
    shown = excerpts(bench.path(upload.place))
    return render_template("upload.html", upload=upload, excerpts=shown)


@pages.post("/uploads/<int:number>/delete")
def delete_upload(number: int) -> Any:
    bench.uploads.delete(_upload_numbered(number))
    return redirect(url_for(".show"), 303)
