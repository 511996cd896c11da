"""Linking the reports of one folder, whatever the order in which they were written.

Each page is first saved as a whole file. Linking then fills its marked parts from the listings of
the pages around it. The shared script is written before any page asks for it, and removed after
none does, so a run that stops halfway leaves every page working.
"""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from loadflock.errors import InputError, warn
from loadflock.language import Text, phrases_of, say
from loadflock.report.listing import Listing, listing_in
from loadflock.report.page import REPORT_FILE
from loadflock.report.rendering import macros_of, plotly_script, with_part
from loadflock.tables.writing.manifest import BACKUP_PREFIX
from loadflock.tables.writing.output import revise_output, write_outputs

phrase = phrases_of("page")
SHARED_SCRIPT = "loadflock-plotly.js"
# The order of the reports, by command. "" stands for any other.
_ORDER = (
    *("segment", "cluster", "assign", "tariff", "design", "target", "evaluate", "forecast"),
    *("areas", "", "import", "compare"),
)

# The reports that link to each other, by folder, with the first report first.
Family = dict[Path, Listing]


def link_reports(folder: Path) -> None:
    """Bring up to date the links of the report in `folder`, and of those that belong with it."""
    folder = folder.resolve()
    linked: list[Family] = []
    # Once more if another run has saved a report meanwhile: our links may have replaced its own.
    while (families := _families_around(folder)) != linked:
        for family in families:
            _link(family)
        linked = families


def _families_around(folder: Path) -> list[Family]:
    """Return a report's family, and that which its parent may have left by gaining a subfolder."""
    own = _family_of(folder)
    above = _family_of(folder.parent.parent) if folder.parent in own else {}
    return [family for family in (own, above) if family]


def _family_of(folder: Path) -> Family:
    """Return the reports that belong with that in `folder`.

    A report heads those in its subfolders. Where a folder has none of its own, its subfolders may
    have nothing to do with each other, so only those named for their commands belong together.
    """
    if not (own := listing_in(folder)):
        return {}
    if any(_reports_below(folder)):
        return {folder: own} | _members_below(folder)
    if head := listing_in(folder.parent):
        return {folder.parent: head} | _members_below(folder.parent)
    if folder.name != own.command:
        return {folder: own}
    beside = _members_below(folder.parent)
    return {path: listing for path, listing in beside.items() if path.name == listing.command}


def _reports_below(folder: Path) -> Iterator[tuple[Path, Listing]]:
    with suppress(OSError):  # a folder that may be passed through but not listed
        for path in folder.iterdir():
            is_plain = not (path.name.startswith(BACKUP_PREFIX) or path.is_symlink())
            if is_plain and (listing := listing_in(path)):
                yield path, listing


def _members_below(folder: Path) -> Family:
    """Return the reports of a folder's subfolders in order, but for any that heads its own."""
    members = [each for each in _reports_below(folder) if not any(_reports_below(each[0]))]
    head = listing_in(folder)

    def rank(member: tuple[Path, Listing]) -> tuple[int, str]:
        command = member[1].command
        # Another report of the head's own kind adds least to it.
        is_ranked = command in _ORDER and not (head and head.command == command)
        return _ORDER.index(command if is_ranked else ""), member[0].name

    return dict(sorted(members, key=rank))


def _link(family: Family) -> None:
    is_shared = sum(not each.single_file for each in family.values()) > 1
    script = next(iter(family)) / SHARED_SCRIPT if is_shared else None
    if script and not _share(script):
        script = None
    revised = [_revise(folder, family, script) for folder in family]
    if all(revised):
        for unused in {folder / SHARED_SCRIPT for folder in family} - {script}:
            with suppress(InputError):  # a file that is no longer ours may stay
                if unused.exists():
                    write_outputs(unused.parent, {SHARED_SCRIPT: None})


def _share(script: Path) -> bool:
    """Write the shared script unless it is there, and tell whether it now is."""
    # As a function, whose text a page can put into a copy of itself.
    text = (
        "// Plotly, shared by Loadflock's reports in this folder and those that link to them.\n"
        f"function loadPlotly() {{\n{plotly_script()}\n}}\nloadPlotly();\n"
    )
    try:
        if not revise_output(script, lambda _: text):
            write_outputs(script.parent, {script.name: text})
    except InputError as error:
        warn(phrase("not_linked", why=error.message))
        return False
    return True


def _revise(folder: Path, family: Family, script: Path | None) -> bool:
    """Link one page, and tell whether that could be done. One that was edited stays as it is."""
    try:
        return revise_output(folder / REPORT_FILE, partial(_linked, folder, family, script))
    except InputError as error:
        warn(phrase("not_linked", why=error.message))
        return False


def _linked(here: Path, family: Family, script: Path | None, html: str) -> str:
    """Return the page of the folder `here` with its links, the others' findings and its script."""
    own = family[here]
    if Listing.parse(html.encode()) != own:
        return html  # another run has just replaced it, and will link it
    macros, rows = macros_of("links.html", own.lang), _rows(here, family)
    others = [row for folder, row in rows.items() if folder != here]
    has_links, is_first = others and not own.single_file, here == next(iter(rows))
    html = with_part(html, "links", macros.links(rows.values()) if has_links else "")
    html = with_part(html, "others", macros.others(others) if others and is_first else "")
    if script and not own.single_file:
        return with_part(html, "plotly", macros.shared_script(_href(here, script), SHARED_SCRIPT))
    return with_part(html, "plotly", f"<script>{plotly_script()}</script>")


def _rows(here: Path, family: Family) -> dict[Path, dict[str, str]]:
    """Return what the page of the folder `here` says of each report, by folder."""
    own = family[here]
    listed = {path: each for path, each in family.items() if path == here or not each.personal}
    counts = Counter(say(each.name, own.lang) for each in listed.values())
    rows = {}
    for path, listing in listed.items():
        name: Text = listing.name
        is_head = any(other.parent == path for other in family)
        if counts[say(name, own.lang)] > 1 and path.name != listing.command and not is_head:
            name = phrase("in_folder", name=name, folder=path.name)
        texts = vars(listing) | {"name": name}
        href = "" if path == here or own.single_file else _href(here, path / REPORT_FILE)
        rows[path] = {key: say(text, own.lang) for key, text in texts.items()} | {"href": href}
    return rows


def _href(here: Path, target: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(target, here)).as_posix()))
