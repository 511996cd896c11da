"""The list of all customers, and one customer's page."""

from functools import partial
from typing import Any

from flask import Blueprint, g, render_template, request, url_for

from loadflock.app.forms import form_of
from loadflock.app.pages.shared import (
    attachment,
    bench,
    changed_url,
    list_response,
    report_response,
)
from loadflock.app.uploads import safe_name
from loadflock.language import naming_options, phrases_of
from loadflock.report.rendering import report_html

pages = Blueprint("customers", __name__)
phrase = phrases_of("app")


@pages.get("/customers")
def show_all() -> Any:
    if not bench.contents.has_readings:
        return render_template("no_data.html", part="customers")
    run, title = bench.placing, phrase("part_customers")
    context = {"part": "customers", "title": title, "run": run, "hint": not run and "segment"}
    return list_response("list.html", bench.customers(g.lang), "customers", **context)


@pages.get("/customer")
def show() -> Any:
    home = bench.describe(request.args["id"])
    with naming_options(partial(form_of("segment").name_option, g.lang)):
        html = report_html(home, g.lang)
    if "download" in request.args:
        return attachment(html.encode(), safe_name(f"{home.id}.html".replace("/", "_")))
    links = [(phrase("to_customers"), url_for(".show_all"))]
    if area := home.attributes.get("area"):
        links.append((phrase("area_title", name=area), url_for("areas.show", name=area)))
    links.append((phrase("page.one_file"), changed_url(download=1)))
    links.append((phrase("erase_this"), url_for("jobs.show", command="erase", ids=home.id)))
    return report_response(html, part="customers", links=links)
