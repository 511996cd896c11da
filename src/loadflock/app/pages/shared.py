"""What several pages need: the request's workbench, lists, reports and downloads."""

import re
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import polars as pl
from flask import Response, abort, g, render_template, request, send_file, url_for
from markupsafe import Markup
from werkzeug.local import LocalProxy

from loadflock.app.columns import Columns
from loadflock.app.guards import REPORT_POLICY
from loadflock.app.lists import Listing, Query
from loadflock.app.runs import Run
from loadflock.app.workbench import Workbench
from loadflock.errors import InputError
from loadflock.language import Text
from loadflock.report.rendering import with_part
from loadflock.tables.writing.output import write_outputs
from loadflock.tables.writing.work_folder import work_folder

bench: Workbench = LocalProxy(lambda: g.bench)  # type: ignore[assignment]

_ROWS_A_PAGE = 50
_FILTER = "f."  # before a column's name, in an address
_FEW_COLUMNS = 14
# In a wide list these show only when they are asked for.
_DETAILS = re.compile(
    r"membership_\d+|(second_|period_)?segment|margin|distance|far|advice|days"
    r"|(car|night_storage|heating|cooling|solar|away)_(kwh|peak_kw)"
)


def changed_url(**changes: Any) -> str:
    """Return this page's address with other arguments. None takes one out."""
    given = request.args.to_dict(flat=False) | changes
    query = urlencode({name: own for name, own in given.items() if own is not None}, doseq=True)
    return f"{request.root_path}{request.path}?{query}".removesuffix("?")


def run_numbered(number: int) -> Run:
    return next((run for run in bench.runs.all() if run.number == number), None) or abort(404)


@dataclass(frozen=True)
class ListPage:
    """One page of a list, as the address asks for it."""

    listing: Listing
    query: Query
    rows: pl.DataFrame
    found: int
    number: int
    last: int
    has_more_columns: bool
    fault: Text | None


def list_response(template: str, listing: Listing, name: str, /, **context: Any) -> Any:
    """Show a page of a list in a template or, if the address asks, download all that matches."""
    asked = request.args
    filters = {k.removeprefix(_FILTER): v for k, v in asked.items() if k.startswith(_FILTER) and v}
    query = Query(asked.get("q", ""), filters, asked.get("sort", ""), "down" in asked)
    try:
        found, fault = listing.find(query), None
    except InputError as error:
        found, fault = pl.Series(dtype=pl.UInt32), error.message
    if (suffix := asked.get("download")) in ("csv", "xlsx") and not fault:
        return _download(listing.frame[found], listing.columns, f"{name}.{suffix}")
    last = max(ceil(len(found) / _ROWS_A_PAGE), 1)
    number = min(max(asked.get("page", 1, type=int), 1), last)
    rows = listing.frame[found.slice((number - 1) * _ROWS_A_PAGE, _ROWS_A_PAGE)]
    details = {own for own in rows.columns if _DETAILS.fullmatch(own)} - {*filters, query.sort_by}
    details = details if rows.width > _FEW_COLUMNS else set()
    rows = rows if "all" in asked else rows.drop(details)
    page = ListPage(listing, query, rows, len(found), number, last, bool(details), fault)
    return render_template(template, page=page, **{"has_homes": True} | context)


def _download(rows: pl.DataFrame, columns: Columns, name: str) -> Response:
    content: Any = rows
    if name.endswith(".xlsx"):
        content = [(Path(name).stem, columns.chinese.put_on(rows) if g.lang == "zh" else rows)]
    with work_folder() as folder:
        [path] = write_outputs(folder, {f"list{Path(name).suffix}": content})
        return attachment(path.read_bytes(), name)


def attachment(content: bytes, name: str) -> Response:
    """Send a file to be saved."""
    return send_file(BytesIO(content), as_attachment=True, download_name=name)


def report_response(html: str, **context: Any) -> Response:
    """Send a report's own page, under the workbench's bar and with its copy of Plotly."""
    script = Markup('<script src="{}"></script>').format(url_for("asset", name="plotly.js"))
    html = with_part(html, "links", render_template("over_report.html", **context))
    html = with_part(html, "plotly", script)
    return Response(html, headers={"Content-Security-Policy": REPORT_POLICY})
