"""The Flask application: its pages, its assets, and what every template can use."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import PureWindowsPath
from typing import Any

from flask import Flask, Response, abort, g, redirect, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from loadflock.app import lists, offers
from loadflock.app.pages import areas, customers, data, jobs, overview, runs, segments, tariffs
from loadflock.app.pages.shared import changed_url
from loadflock.app.workbench import Workbench
from loadflock.errors import InputError, refusal_of
from loadflock.language import LANGUAGES, Language, Text, phrases_of, say
from loadflock.language.numbers import number
from loadflock.report import rendering

phrase = phrases_of("app")


def make_site(bench: Workbench, add_demo: Callable[[Language], None] | None = None) -> Flask:
    """Return a store's pages. `add_demo` serves invented homes beside them, under /demo."""
    site = Flask("loadflock.app", static_folder=None)
    site.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    site.jinja_env.globals |= _HELPERS
    site.jinja_env.filters["file_name"] = _file_name

    @site.before_request
    def choose_language() -> Any:
        g.bench, g.lang, g.add_demo = bench, bench.lang, add_demo
        if (lang := request.args.get("lang")) in LANGUAGES:
            bench.lang = lang
            return redirect(changed_url(lang=None), 303)
        return None

    for module in (overview, data, jobs, runs, customers, areas, segments, tariffs):
        site.register_blueprint(module.pages)
    site.add_url_rule("/assets/<name>", "asset", _asset)
    site.register_error_handler(InputError, lambda error: _problem(error.message, 400))
    site.register_error_handler(OSError, lambda error: _problem(refusal_of(error).message, 500))
    site.register_error_handler(HTTPException, _http_problem)
    return site


@cache
def own_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _asset(name: str) -> Response:
    texts: dict[str, Callable[[], str]] = {
        "app.css": lambda: rendering.stylesheet() + own_asset("app.css"),
        "app.js": partial(own_asset, "app.js"),
        "page.js": rendering.page_script,
        "plotly.js": rendering.plotly_script,
    }
    text = texts[name]() if name in texts else abort(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    # Each start has an address of its own, so no copy can be out of date.
    return Response(text, mimetype=kind, headers={"Cache-Control": "private, max-age=86400"})


def _problem(text: Text, status: int) -> Any:
    if request.accept_mimetypes.best == "application/json":
        return {"error": say(text, g.lang)}, status
    return render_template("problem.html", text=text), status


def _http_problem(error: HTTPException) -> Any:
    status = error.code or 500
    return _problem(phrase("not_found" if status == 404 else "cannot_answer", code=status), status)


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # which splits at either slash


def _say(text: Any) -> Any:
    """Render a phrase, or pick from a text that is written in every language."""
    return text[g.lang] if isinstance(text, dict) else say(text, g.lang)


_HELPERS: dict[str, Any] = {
    "say": _say,
    "word": lambda name, /, **facts: phrase(name, **facts).render(g.lang),
    "blocks": lambda blocks: rendering.blocks_html(blocks, g.lang),
    "number": number,
    "changed_url": changed_url,
    "own_asset": own_asset,
    "title_of": offers.title_of,
    "file_name": _file_name,
    "BLANK": lists.BLANK,
}
