"""Each guard, against a server that the test has started on loopback."""

import json
import os
import re
import stat
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock.app import uploads
from loadflock.app.server import serving
from loadflock.errors import InputError


@pytest.mark.skipif(sys.platform != "linux", reason="macOS and Wine do not list sockets for us")
def test_it_listens_on_loopback_alone(app):
    process = psutil.Process()
    sockets = getattr(process, "net_connections", None) or process.connections
    listening = [own.laddr for own in sockets() if own.status == psutil.CONN_LISTEN]
    assert {own.ip for own in listening if own.port == app.port} == {"127.0.0.1"}


@pytest.mark.parametrize("page", ["", "customers", "assets/app.js", "runs/2/files/assignments.csv"])
def test_every_page_needs_the_whole_secret(app, page):
    secret = app.root.strip("/")
    assert len(secret) >= 32 and app.get(page).status == 200
    for root in ("/", "//", f"/{secret[:-1]}/", f"/{secret}x/", f"/x/{secret}/", "/%E7%94%B5/"):
        answer = app.send("GET", root + page)
        assert answer.status == 403 and secret not in answer.text


def test_the_ticket_that_opens_the_browser_works_once(app):
    ticket = urlsplit(app.served.ticket).path
    assert app.send("GET", ticket).headers["Location"] == app.root
    assert app.send("GET", ticket).status == 403


def test_another_host_is_refused(app):
    """Only the header differs: the request still goes to the test's own server."""
    assert app.send("GET", app.root, Host=f"localhost:{app.port}").status == 200
    for host in (f"other.invalid:{app.port}", f"127.0.0.1.invalid:{app.port}", "127.0.0.1", ""):
        assert app.send("GET", app.root, Host=host).status == 403


def test_another_origin_can_neither_read_nor_change(app):
    before, target = len(app.bench.runs.all()), f"{app.root}jobs/forecast"
    assert app.send("POST", target, "").status == 403
    for origin in ("null", "http://other.invalid", "http://127.0.0.1", f"{app.origin}.invalid"):
        assert app.send("POST", target, "", Origin=origin).status == 403
        assert app.send("GET", app.root, Origin=origin).status == 403
    assert len(app.bench.runs.all()) == before


@pytest.mark.parametrize("page", ["", "runs/2/report", "customer?id=00350001", "nothing"])
def test_a_page_may_load_nothing_from_elsewhere_and_is_not_kept(app, page):
    headers = app.send("GET", app.root + page).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and not re.search(r"\*|https?:", policy)
    assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "same-origin")
    assert "Set-Cookie" not in headers


def test_a_form_takes_no_path_that_it_did_not_offer(app, tmp_path):
    (outside := tmp_path / "outside.csv").write_text("id,a\n1,2\n")
    up = os.path.relpath(outside, app.bench.store)
    before = len(app.bench.runs.all())
    for path in (str(outside), up, f"workbench/uploads/../../{up}", "workbench/.address"):
        assert app.post("jobs/import", files=path).status == 422
        assert app.post("jobs/cluster", table=path).status == 422
        assert app.post("jobs/forecast", model=path).status == 422
        assert app.post("jobs/tariff", current="basic", proposed=f"x={path}").status == 422
        assert app.get("tariffs", like=path, download=1).status == 404
    assert len(app.bench.runs.all()) == before


def test_no_address_reaches_beyond_a_runs_results(app):
    for name in ("..%2F..%2F.lock", "%2E%2E", "run.json", "..%5C..%5C.lock", "a%00.csv"):
        for start in ("runs/2/files", "runs/2/lists", "assets"):
            assert app.send("GET", f"{app.root}{start}/{name}").status == 404


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_out_of_the_store_is_not_followed(app, tmp_path):
    (outside := tmp_path / "outside.csv").write_text("id,a\nprivate,2\n")
    place = app.upload("linked.csv", b"x", "cluster", "table")
    links = app.bench.store / place, app.bench.store / app.segmented.place / "linked.csv"
    for link in links:
        link.unlink(missing_ok=True)
        link.symlink_to(outside)
    answers = [
        app.post("jobs/cluster", table=place),
        app.get(f"uploads/{app.bench.uploads.all()[0].number}"),
        app.get("runs/2/files/linked.csv"),
        app.get("runs/2/lists/linked.csv"),
    ]
    for link in links:
        link.unlink()
    assert all("leads outside" in own.text and "private" not in own.text for own in answers)
    assert stat.S_IMODE((app.bench.store / "workbench").stat().st_mode) == 0o700


def test_a_tariff_cannot_take_prices_from_outside_its_upload(app):
    content = b'price = 0.5\ndated_prices = "../../../../prices.csv"\n'
    place = app.upload("far.toml", content, "tariff", "proposed")
    assert (
        "was not uploaded with it" in app.post("jobs/tariff", current="basic", proposed=place).text
    )


def test_an_uploads_name_cannot_choose_its_folder(app):
    place = app.upload("..\\../up.csv", b"x", "cluster", "table")
    assert re.fullmatch(r"workbench/uploads/\d+-table/up\.csv", place)


@given(st.text(st.sampled_from("./\\: aCON电\0"), max_size=8))
def test_any_name_becomes_a_plain_one(name):
    safe = uploads.safe_name(name)
    assert re.fullmatch(r"[^./\\:\0 ]([^/\\:\0]*[^./\\:\0 ])?", safe) and safe != "CON"


def test_uploads_are_limited(app):
    def begin(*files, field="files"):
        about = {"command": "import", "field": field, "files": files}
        return app.call("POST", f"{app.root}uploads", about)

    before = app.bench.uploads.all()
    assert "up to" in begin(["a.csv", uploads.MAX_UPLOAD_BYTES + 1]).text
    assert "up to" in begin(*([f"{n}", 1] for n in range(uploads.MAX_FILES + 1))).text
    assert begin(["a.csv", -1]).status == begin(["a.csv", 1], field="out").status == 400
    url = json.loads(begin(["a.csv", 4]).body)["url"]
    assert app.call("PUT", f"{url}/0/0", b"12345").status == 400
    too_long = {"Origin": app.origin, "Content_Length": str(2 * uploads.PIECE_BYTES)}
    assert app.send("PUT", f"{url}/0/0", **too_long).status == 413
    assert app.call("PUT", f"{url}/0/0", b"12").status == 200
    assert app.call("POST", url, {"command": "import", "field": "files"}).status == 400
    assert app.bench.uploads.all() == before


def test_a_store_has_one_workbench(app):
    with pytest.raises(InputError) as caught, serving(app.bench.store, "en"):
        pass
    assert caught.value.code == "app.open_already"
