"""The reports of one folder: their links, the first one's summary, and the shared script."""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

import loadflock
from loadflock.language import Verbatim
from loadflock.report import charts, linking, rendering
from loadflock.report.charts import Chart
from loadflock.report.linking import SHARED_SCRIPT
from loadflock.report.listing import Listing
from loadflock.report.page import KeyFigure, Page, Report
from loadflock.tables.writing import output
from loadflock.tables.writing.manifest import origin_of, read_manifest

LIBRARY = "/* the library */"
FIXTURE = Path(__file__).parents[1] / "fixtures/released/listing-1.html"


@dataclass(repr=False)
class Job(loadflock.Result):
    """A kind of result that knows nothing of links."""

    kind = "job"
    command: str
    finding: str = ""
    personal: bool = False


def page_of(job):
    chart = Chart("line", "A line", [charts.line([0, 1], [1, 2], "", "red")])
    own = {"command": job.command, "personal": job.personal}
    return Page(f"On {job.command}", "", [KeyFigure("7 kW", "peak")], [chart], **own)


@pytest.fixture(autouse=True)
def job_kind(monkeypatch, request):
    def findings(job):
        return [Verbatim(job.finding or f"{job.command} found", f"{job.command} 的结论")]

    report = Report((), lambda *_: {}, findings, lambda _: [], page_of)
    monkeypatch.setitem(sys.modules, "loadflock.report.pages.job", SimpleNamespace(REPORT=report))
    if "open_report" not in request.fixturenames:  # five megabytes less for each page
        for module in (linking, rendering):
            monkeypatch.setattr(module, "plotly_script", lambda: LIBRARY)


def save(folder, *paths, **options):
    """Save a job into each subfolder, named for its command. "" is `segment`."""
    for path in paths:
        loadflock.save(Job(Path(path).name or "segment"), folder / path, **options)


def source(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def shown(folder):
    return source(folder).partition("<main>")[2].partition("</main>")[0]


def linked(folder):
    found = re.findall(r'href="([^"]*report.html)"', shown(folder))
    return {(folder / unquote(each)).resolve().parent for each in found}


def holders(folder):
    """The files that hold the library."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder).as_posix() for p in files if LIBRARY.encode() in p.read_bytes()}


def visible_files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


def test_every_order_of_commands_gives_the_same_linked_folder(tmp_path):
    folders = [tmp_path / str(turn) for turn in range(6)]
    for folder, order in zip(folders, permutations(["", "tariff", "forecast"]), strict=True):
        save(folder, *order)
        assert visible_files(folder) == visible_files(folders[0])
    everyone = {folder, folder / "tariff", folder / "forecast"}
    assert all(linked(each) == everyone - {each} for each in everyone)
    assert re.search("tariff found.*forecast found", shown(folder), re.DOTALL)
    assert "forecast found" not in shown(folder / "tariff")
    assert holders(folder) == {SHARED_SCRIPT}
    for path in visible_files(folder):
        assert origin_of(folder / path, read_manifest((folder / path).parent)) == "ours"


def test_a_report_alone_is_one_file_also_once_the_others_are_gone(tmp_path):
    save(tmp_path, "")
    alone = visible_files(tmp_path)
    assert holders(tmp_path) == {"report.html"}
    save(tmp_path, "tariff")
    shutil.rmtree(tmp_path / "tariff")
    save(tmp_path, "")
    assert visible_files(tmp_path) == alone


def test_a_new_run_replaces_its_finding_on_the_first_page_in_that_pages_language(tmp_path):
    save(tmp_path, "", lang="zh")
    save(tmp_path, "tariff")
    assert "tariff 的结论" in shown(tmp_path) and "found" not in shown(tmp_path)
    save(tmp_path, "")
    loadflock.save(Job("tariff", "<!--/others--><b>dearer"), tmp_path / "tariff")
    save(tmp_path, "target")
    assert "&lt;b&gt;dearer" in shown(tmp_path) and "tariff found" not in shown(tmp_path)


def test_without_a_report_above_only_folders_named_for_their_commands_are_linked(tmp_path):
    save(tmp_path, "forecast", "tariff")
    loadflock.save(Job("tariff"), tmp_path / "another client")
    assert linked(tmp_path / "forecast") == {tmp_path / "tariff"}
    assert linked(tmp_path / "another client") == set()
    assert "forecast found" in shown(tmp_path / "tariff")
    assert all(path.is_dir() for path in tmp_path.iterdir())
    assert holders(tmp_path) == {f"tariff/{SHARED_SCRIPT}", "another client/report.html"}


def test_below_a_report_any_folder_is_linked_and_twins_are_told_apart(tmp_path):
    save(tmp_path, "", "tariff")
    loadflock.save(Job("tariff"), tmp_path / "方案 #2%")
    assert linked(tmp_path) == {tmp_path / "tariff", tmp_path / "方案 #2%"}
    assert ">Tariffs<" in shown(tmp_path) and ">Tariffs (方案 #2%)<" in shown(tmp_path)
    loadflock.save(Job("segment"), tmp_path / "bills")
    assert re.search(r">Segments<.*>Tariffs<.*>Segments \(bills\)<", shown(tmp_path), re.DOTALL)


def test_a_subfolder_with_reports_below_it_heads_its_own(tmp_path):
    save(tmp_path, "", "assign", "assign/tariff")
    assert linked(tmp_path) == set()
    assert linked(tmp_path / "assign") == {tmp_path / "assign/tariff"}


def test_a_page_on_one_customer_is_neither_quoted_nor_linked_to(tmp_path):
    save(tmp_path, "", "tariff")
    loadflock.save(Job("home", "H0042 uses much", personal=True), tmp_path / "H0042")
    assert "H0042" not in source(tmp_path) + source(tmp_path / "tariff")
    assert linked(tmp_path / "H0042") == {tmp_path, tmp_path / "tariff"}
    assert "holds no customer ids" not in shown(tmp_path / "H0042")


def test_a_single_file_stays_whole_and_carries_the_findings_without_links(tmp_path):
    save(tmp_path, "", single_file=True)
    save(tmp_path, "tariff", "target")
    assert holders(tmp_path) == {"report.html", SHARED_SCRIPT}
    assert "target found" in shown(tmp_path) and linked(tmp_path) == set()
    assert tmp_path in linked(tmp_path / "tariff")


def test_an_edited_page_stays_as_it_is_and_keeps_its_script(tmp_path):
    save(tmp_path, "tariff", "target")
    edited = source(tmp_path / "target").replace("On target", "Ours")
    (tmp_path / "target/report.html").write_bytes(edited.encode())
    save(tmp_path, "")
    assert source(tmp_path / "target") == edited
    assert (tmp_path / "tariff" / SHARED_SCRIPT).exists()
    with pytest.raises(loadflock.InputError, match="has been changed"):
        save(tmp_path, "target")


def test_a_users_file_of_the_scripts_name_stays_and_the_pages_stay_whole(tmp_path):
    save(tmp_path, "")
    (tmp_path / SHARED_SCRIPT).write_text("mine", encoding="utf-8")
    with pytest.warns(UserWarning, match=SHARED_SCRIPT):
        save(tmp_path, "tariff")
    assert (tmp_path / SHARED_SCRIPT).read_text(encoding="utf-8") == "mine"
    assert holders(tmp_path) == {"report.html", "tariff/report.html"}


def test_a_page_that_cannot_be_replaced_costs_a_warning_and_no_result(tmp_path, monkeypatch):
    save(tmp_path, "", "tariff")
    before, swap_in = visible_files(tmp_path), output.swap_in

    def refusing(new, replaced):
        if new.parents[1] == tmp_path:
            raise PermissionError(13, "Permission denied")
        swap_in(new, replaced)

    monkeypatch.setattr(output, "swap_in", refusing)
    with pytest.warns(UserWarning, match="not all brought up to date"):
        save(tmp_path, "target")
    assert visible_files(tmp_path)[Path("report.html")] == before[Path("report.html")]
    assert linked(tmp_path / "target") == {tmp_path, tmp_path / "tariff"}


def test_runs_at_the_same_time_end_fully_linked(tmp_path):
    paths = ["", "tariff", "target", "forecast", "areas"]
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: save(tmp_path / "at once", path), paths))
    save(tmp_path / "in turn", *paths)
    assert visible_files(tmp_path / "at once") == visible_files(tmp_path / "in turn")


def test_a_stored_listing_opens_and_a_later_or_damaged_one_is_passed_over():
    html = FIXTURE.read_bytes()
    listing = Listing.parse(html)
    assert (listing.command, listing.finding.render("zh")) == ("tariff", "电费收入下降 2%。")
    assert listing.to_json() == json.loads(re.search(rb">(\{.*\})<", html)[1])
    for old, new in [(b'"version":1', b'"version":2'), (b'"lang"', b'"long"'), (b"{", b"[")]:
        assert Listing.parse(html.replace(old, new)) is None


def test_the_command_line_writes_a_single_file(run_cli, tmp_path):
    save(tmp_path, "")
    table = tmp_path / "table.csv"
    table.write_text(
        "a,b\n" + "".join(f"{n % 2 * 9 + n / 50},{n % 7}.5\n" for n in range(40)), "utf-8"
    )
    arguments = "--k", 2, "--out", tmp_path / "mail", "--single-file"
    assert run_cli("cluster", table, *arguments).exit_code == 0
    assert "mail/report.html" in holders(tmp_path)


def test_a_page_works_in_its_folder_parted_from_it_and_saved_for_mail(tmp_path, open_report):
    save(tmp_path / "out", "", "tariff")
    page = open_report(tmp_path / "out/tariff/report.html").page
    page.get_by_role("link", name="Segments").click()
    page.wait_for_selector("body[data-drawn] .others")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save for e-mail").click()
    download.value.save_as(tmp_path / "whole.html")
    shutil.copy(tmp_path / "out/report.html", tmp_path / "parted.html")
    shutil.rmtree(tmp_path / "out")

    whole = open_report(tmp_path / "whole.html")
    assert "tariff found" in whole.text and whole.page.locator(".chart .trace").count() == 1
    page.goto((tmp_path / "parted.html").as_uri())
    parted = page.locator("body[data-drawn]").inner_text()
    assert all(each in parted for each in ("7 kW", "segment found", "tariff found", "no charts"))
    assert [each.locator("main a[href]").count() for each in (page, whole.page)] == [0, 0]
