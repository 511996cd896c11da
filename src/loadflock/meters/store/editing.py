"""Taking things out of a store: an import, or a customer."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from loadflock import progress
from loadflock.errors import InputError
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.meters.store import customers, updating
from loadflock.meters.store.folder import Change
from loadflock.meters.store.manifest import Entry, Import, Unit, phrase
from loadflock.meters.store.opening import totals_after
from loadflock.meters.workers import on_threads
from loadflock.tables.parsing.cells import loose_ids, match_ids, tidy
from loadflock.tables.table import quoted

# The parts of a reading plan that hold headings and labels, of which some may be ids.
_MAY_NAME_HOMES = ("columns", "name", "others", "roles", "labels", "value_column", "export_column")
_ERASED = "[erased]"


def undo(change: Change, number: int | None) -> Import:
    """Take back an import, by default the latest, and return its record."""
    before, undone = change.before, _undoable(change, number)
    later = {
        unit for each in before.standing if each.number > undone.number for unit in each.changed
    }
    # A table of all homes that a later import changed again stays as that left it.
    units = {unit for unit in undone.changed if unit not in later and unit[0] != "homes"}
    restored = [entry for entry in undone.replaced or () if entry.unit in units]
    change.folder.check_sizes(restored)
    change.replace(units, restored)
    shards = updating.shards_of(change.folder, change.files, before.cleaning)
    tasks = [
        updating.Update(shards[shard], stale_months={m for _, m, own in units if own == shard})
        for shard in sorted({shard for _, month, shard in units if month})
    ]
    updating.apply(change, tasks, on_threads)
    marked = undone.model_copy(update={"is_undone": True, "replaced": None, "changed": ()})
    imports = tuple(marked if each is undone else each for each in before.imports)
    _drop_homes_of(change, [each.number for each in imports if each.is_undone])
    change.commit(**totals_after(change, imports=imports))
    return marked


def _undoable(change: Change, number: int | None) -> Import:
    standing, path = change.before.standing, change.folder.path
    found = [each for each in standing if number in (None, each.number)]
    if not found:
        raise InputError(
            phrase("nothing_to_undo" if number is None else "no_import", path=path, number=number)
        )
    if (undone := found[-1]).replaced is None:
        raise InputError(phrase("too_old", number=undone.number))
    own = {_stake(unit) for unit in undone.changed if unit[1]}
    for later in reversed([each for each in standing if each.number > undone.number]):
        if own.intersection(map(_stake, later.changed)):
            raise InputError(phrase("built_upon", number=undone.number, later=later.number))
    return undone


def _stake(unit: Unit) -> Unit:
    """Registers join up across months, so a later month rests on an earlier one."""
    return (unit[0], "", unit[2]) if unit[0] == "registers" else unit


def _drop_homes_of(change: Change, imports: list[int]) -> None:
    """Forget the homes that these imports brought, unless others have readings of them."""
    if (homes := change.table("homes")) is None:
        return
    gone = homes.filter(pl.col("import").is_in(imports))
    if (counts := change.table("counts")) is not None:
        gone = gone.join(counts, on="id", how="anti")
    numbers = set(gone["shard"])
    for entry in (e for e in change.files if e.table == "registers" and e.shard in numbers):
        gone = gone.join(change.folder.read(entry, ["id"]), on="id", how="anti")
    change.put("homes", homes.join(gone, on="id", how="anti", maintain_order="left"))


def erase(change: Change, asked: Sequence[str]) -> list[str]:
    """Remove customers from every file, and from the record of imports. Returns their ids."""
    before, homes = change.before, change.table("homes")
    known = pl.Series("id", dtype=pl.String) if homes is None else homes["id"]
    ids = _with_other_ids(
        change, _resolved(change, tidy(pl.Series(asked, dtype=pl.String)).drop_nulls(), known)
    )
    shards = set() if homes is None else set(homes.filter(pl.col("id").is_in(ids))["shard"])
    entries = list({e.path: e for e in before.needed if e.shard in shards or not e.month}.values())
    others = known.filter(~known.is_in(ids))
    rewritten = iter(on_threads(lambda entry: _without(change, entry, ids, known, others), entries))
    moved = {entry.path: next(rewritten) for entry in progress.track(entries, phrase("erasing"))}

    def after(files: Sequence[Entry]) -> tuple[Entry, ...]:
        return tuple(filter(None, (moved.get(entry.path, entry) for entry in files)))

    change.files = list(after(change.files))
    digests = [customers.digests(before.salt, pl.Series(ids)).to_frame(), change.table("erased")]
    change.put(
        "erased", pl.concat(own for own in digests if own is not None).unique().sort("digest")
    )
    imports = []
    for each in before.imports:
        record = Import.model_validate(_scrubbed(each.model_dump(mode="json"), _pattern(ids)))
        replaced = None if each.replaced is None else after(each.replaced)
        imports.append(record.model_copy(update={"replaced": replaced}))
    change.commit(spares_readers=False, **totals_after(change, imports=tuple(imports)))
    if stuck := change.folder.sweep():
        raise InputError(phrase("still_open", path=change.folder.path, name=stuck[0]))
    return ids


def _resolved(change: Change, asked: pl.Series, known: pl.Series) -> list[str]:
    """The ids under which the store holds, or held, these customers. An account has its meters."""
    tables = {
        name: [change.folder.read(e) for e in change.before.needed if e.table == name]
        for name in ("renamed", "customers")
    }
    found: list[str] = []
    is_erased = customers.erased_among(change, asked, known)
    for name, home in zip(asked, match_ids(asked, known), strict=True):
        if name in is_erased:  # and must not now be taken for a home with a like id
            found.append(name)
            continue
        own = (
            [home]
            if home
            else [old for rows in tables["renamed"] for old in rows.filter(later_id=name)["id"]]
        )
        own = own or [key for rows in tables["customers"] for key in _listed_as(rows, name, known)]
        if not own:
            raise InputError(phrase("no_customer", path=change.folder.path, id=quoted(name)))
        found += own
    return sorted(set(found))


def _listed_as(rows: pl.DataFrame, name: str, known: pl.Series) -> list[str]:
    key, loose = customers.key_of(rows, known), loose_ids(pl.Series([name]))[0]
    columns = {key, *words("meter_heading").ranked(rows.columns)}
    is_named = pl.any_horizontal(pl.lit(loose_ids(rows[column])) == loose for column in columns)
    keys = rows.filter(is_named)[key].drop_nulls()
    return match_ids(keys, known).fill_null(keys).to_list()


def _with_other_ids(change: Change, ids: list[str]) -> list[str]:
    if (renamed := change.table("renamed")) is None:
        return ids
    return [*ids, *renamed.filter(pl.col("id").is_in(ids))["later_id"]]


def _without(
    change: Change, entry: Entry, ids: list[str], known: pl.Series, others: pl.Series
) -> Entry | None:
    """The file without these ids: itself if it has none, and None if it has nothing else."""
    rows = kept = change.folder.read(entry)
    if entry.table == "sources":
        names = (_pattern(ids).sub(_ERASED, name) for name in rows["name"])
        kept = rows.with_columns(name=pl.Series(names, dtype=pl.String))
    elif entry.table == "customers":
        keys = rows[customers.key_of(rows, known)]
        is_theirs = loose_ids(keys).is_in(loose_ids(pl.Series(ids)).implode())
        kept = rows.filter(~(is_theirs & ~keys.is_in(others.implode())).fill_null(False))
    elif "id" in rows.columns:
        kept = rows.filter(~pl.col("id").is_in(ids))
    if kept.equals(rows):
        return entry
    unit: Unit = (entry.table, entry.month, entry.shard)
    return change.folder.write(kept, unit, entry.slots) if len(kept) else None


def _pattern(ids: Collection[str]) -> re.Pattern[str]:
    names = "|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
    return re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])", re.IGNORECASE)


def _scrubbed(value: Any, ids: re.Pattern[str], applies: bool = False) -> Any:
    """An import's record, with the ids blanked wherever a heading or a label may hold one."""
    if isinstance(value, dict):
        is_role = "evidence" in value  # whose other fields are codes
        return {
            _scrubbed(key, ids, applies and not is_role): _scrubbed(
                own, ids, (applies and not is_role) or key in _MAY_NAME_HOMES
            )
            for key, own in value.items()
        }
    if isinstance(value, list):
        return [_scrubbed(each, ids, applies) for each in value]
    return ids.sub(_ERASED, value) if applies and isinstance(value, str) else value
