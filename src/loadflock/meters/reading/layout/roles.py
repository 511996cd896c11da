"""Giving each stream of numbers a role. Names propose, the numbers check, and a doubt stops."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import Any

import numpy as np

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.layout import arithmetic as check
from loadflock.meters.reading.layout.arithmetic import Stream
from loadflock.meters.reading.layout.vocabulary import Direction, meaning_of, words
from loadflock.meters.reading.options import FLOWS
from loadflock.meters.reading.records import Role
from loadflock.tables.table import quoted

# The search for relations grows with the cube of the count, so beyond this names alone decide.
_MOST_COMPARED = 24

_say = phrases_of("reading")

Streams = Sequence[Stream]


class _Doubt(Exception):
    """The stream `args[0]` may add to those in `args[1]`, replace them, or flow the other way."""


def apply_options(streams: Streams, columns: dict[Any, list[str]], labels: dict[str, Any]) -> None:
    """Take the columns and labels that the user gave a flow. A flow not named is still found."""
    is_labelled = any(cell in labels for stream in streams for cell in stream.labels)
    for stream in streams:
        flow = next((flow for flow, own in columns.items() if stream.column in own), None)
        cell = next((cell for cell in stream.labels if cell in labels), None)
        label = meaning_of(" ".join(other for other in stream.labels if other != cell))
        said, column = stream.meaning, meaning_of(stream.column)
        if is_labelled and not cell:
            _settle(stream, "ignored", "given")
        elif label.is_other or (said.is_other and not flow and (column.is_other or not cell)):
            continue
        elif cell and (flow or not (columns or stream.is_nameless)):
            is_shared = list(labels.values()).count(labels[cell]) > 1
            stream.meaning = said.as_flow(labels[cell], cell if is_shared else "")
            stream.is_given = bool(flow) or all(s.column == stream.column for s in streams)
            stream.is_foreign = False
        elif flow:
            said = said.as_flow(flow, stream.column if len(columns[flow]) > 1 else "")
            stream.meaning = replace(said, flow=label.flow or flow, rest=label.rest)
            stream.is_given = not (stream.key.labels or any(stream.key.caption[1:]))
        else:
            stream.unwanted_as = tuple(columns)


def apply_roles(streams: Streams, roles: dict[str, str]) -> None:
    """Take the roles of a plan that the user has corrected. Streams of one flow add up."""
    given: dict[Stream, Any] = {s: roles[s.name].partition(" ") for s in streams if s.name in roles}
    for stream, (role, _, rate) in given.items():
        if role not in FLOWS:
            _settle(stream, role, "given")
            continue
        is_shared = sum(other == role for other, _, _ in given.values()) > 1
        said = replace(stream.meaning, part=rate, rate=rate)
        stream.meaning = said.as_flow(role, stream.name if is_shared else "")
        stream.role, stream.is_given = None, True


def assign_roles(streams: Streams, table: str, has_id: bool) -> None:
    """Give a role to every stream that has none. Raises where two readings would both fit."""
    for stream in _open(streams):
        if stream.meaning.is_other:
            _settle(stream, "other", "name")
        elif stream.hours > 24 and stream.climbs:  # too few readings for a bucket to show it
            stream.meaning = replace(stream.meaning, is_register=True)
    try:
        _set_aside_constants(_open(streams))
        if len(_open(streams)) <= _MOST_COMPARED:
            _match_registers([s for s in streams if not (s.is_idle or s.meaning.is_other)])
            _match_units([stream for stream in _open(streams) if not stream.is_dial])
            _match_net([stream for stream in _open(streams) if not stream.is_idle])
            free = (stream for stream in _open(streams) if not (stream.is_idle or stream.is_given))
            _match_sums([stream for stream in free if not stream.unwanted_as])
            _match_sunshine([stream for stream in _open(streams) if not stream.is_idle])
        _match_signs([stream for stream in _open(streams) if not stream.is_idle])
        sent = _choose(streams, "export", ())
        taken = [s for s in _choose(streams, "import", sent) if not (s.is_idle or s.is_given)]
        _mark_partial_rates(streams, taken)
        # Names are sometimes the grid's own: import that stops at night, and export that does not.
        by_night = [s for s in sent if s.hours <= 3 and not (s.is_daytime or s.is_idle)]
        if taken and by_night and all(s.is_daytime for s in taken):
            raise _Doubt(taken[0], sent)
    except _Doubt as doubt:
        raise _two_readings(*doubt.args, streams, table, has_id) from None  # type: ignore[call-arg]


def _settle(stream: Stream, role: str, evidence: str, others: Streams = ()) -> None:
    names = tuple(other.name for other in others)
    stream.role = Role(stream.name, role, evidence, names, stream.meaning.rate)
    stream.is_read = role in FLOWS


def _open(streams: Streams) -> list[Stream]:
    return [stream for stream in streams if not stream.role]


def _learn(stream: Stream, evidence: str, others: Streams, **facts: Any) -> None:
    stream.meaning = replace(stream.meaning, **facts)
    stream.learnt = stream.learnt or (evidence, others)


def _set_aside_constants(streams: Streams) -> None:
    """Row numbers, codes, ratings and a day's total on each of its rows are no readings."""
    roles = {}
    for stream in (moving := [s for s in streams if not s.is_idle]):
        said, values = stream.meaning, stream.values[stream.present]
        if stream.is_given or (stream.climbs and said.is_electric):
            continue
        counts_up = (stream.rise == 1).sum() > 0.7 * len(values) > 2
        is_code = not any(values % 1) and (counts_up or len(np.unique(values)) < 8)
        heading, is_count = meaning_of(stream.column), all(values >= 1) and not any(values % 1)
        if not (said.is_known or said.is_value):
            roles[stream] = "label" if stream.is_steady or is_code else ""
        elif heading.part and not heading.is_electric and is_count:  # as `Start day` is
            roles[stream] = "label" if counts_up or (stream.is_steady and stream.hours < 12) else ""
        elif (said.is_total or (said.rest and not said.flow)) and stream.hours < 12:
            roles[stream] = "total" if stream.is_steady else ""
    if not all(map(roles.get, moving)):
        for stream in filter(roles.get, roles):
            _settle(stream, roles[stream], "steady")


def _match_registers(streams: Streams) -> None:
    """Use that equals a register's rise has its flow, and shows its own unit and stamped end."""
    for use in (stream for stream in _open(streams) if not stream.is_dial):
        own = use.meaning
        if not (ways := [way for other in streams for way in check.rises_matching(use, other)]):
            continue
        register, unit, _, is_gain = min(
            ways, key=lambda way: (way[1] != own.unit, way[0].meaning.direction != own.direction)
        )
        said = register.meaning
        has_unit = said.unit or said.implied_unit
        if has_unit and own.unit not in (None, unit):
            raise _Doubt(register, [use])
        is_scaled_power = own.is_power and (use.axis.multiplier != 1).any()
        if is_scaled_power or (not (has_unit or own.unit) and unit != use.axis.unit):
            _settle(use, "copy", "rise", [register])
            continue
        # A day's date is no moment, and a column that was added up from the use shows nothing.
        is_shown = use.hours < 24 and not words("running").occur_in(register.column)
        ends = {way[2] for way in ways if is_shown}
        facts = {"stamps": ends.pop() if len(ends) == 1 else "", "is_gain": is_gain}
        facts |= {"unit": unit if has_unit else own.unit, "is_register": False, "is_energy": True}
        if not use.is_given:
            facts |= {"flow": said.flow or own.flow, "rest": said.rest and own.rest}
            facts |= {"part": said.part, "rate": said.rate} if own.rest else {}
        _learn(use, "rise", [register], **facts)
        if not (register.is_given or register.role):
            _settle(register, "register", "rise", [use])


def _match_units(streams: Streams) -> None:
    """Use with no unit that equals another stream in some unit has that unit."""
    for bare, stated in permutations(streams, 2):
        said, known = bare.meaning, (np.abs(stated.kwh), check.rounding_of([stated]))
        if bare.is_nameless or said.unit or said.implied_unit or not stated.meaning.unit:
            continue
        for unit in islice(check.units_fitting(bare.values, bare.step, bare.hours, *known), 1):
            _learn(bare, "same_total", [stated], unit=unit)


def _match_net(streams: Streams) -> None:
    """A stream of both signs that is one less another is net, and those are import and export."""
    for net in (s for s in streams if s.is_signed and not s.is_given):
        others = [s for s in _open(streams) if not s.is_signed]
        rates = [s for s in others if s.meaning.rate and s.meaning.direction == "import"]
        for taken, sent in permutations([*([s] for s in others), *filter(None, [rates])], 2):
            if not check.is_difference(net, taken, sent):
                continue
            first, second = taken[0].meaning, sent[0].meaning
            is_reversed = first.flow == second.flow and all(s.is_daytime for s in taken)
            if is_reversed or first.direction == "export":
                taken, sent = sent, taken
            is_unmetered = net.meaning.is_from_grid or not taken[0].meaning.flow
            if is_unmetered and sent[0].meaning.flow == "generation":
                for stream in (*taken, *sent):  # the home's use and its roof's output
                    _settle(stream, "other", "gross", [net])
                _learn(net, "difference", [*taken, *sent], flow="net", rest="")
                break
            for flow, side in (("import", taken), ("export", sent)):
                for stream in (s for s in side if s.meaning.flow != flow and not s.is_given):
                    _learn(stream, "side_of_net", [net], flow=flow, rest="")
            _settle(net, "total", "difference", [*taken, *sent])
            break


def _match_sums(streams: Streams) -> None:
    """A stream that is the sum of others is their total, and they are its rates or parts."""
    exports = [stream for stream in streams if stream.meaning.flow == "export"]
    for whole in sorted(streams, key=lambda s: (s.meaning.is_power, -np.nansum(np.abs(s.kwh)))):
        own = whole.meaning
        if whole.role or own.flow in ("net", "generation"):
            continue
        others = [s for s in _open(streams) if s.climbs <= whole.climbs and s.meaning.flow != "net"]
        parts = check.parts_of(whole, [stream for stream in others if stream is not whole])
        sides = {s.meaning.direction for s in (whole, *parts) if s.meaning.flow}
        # A home with a roof uses what it takes from the grid, and some of its own.
        drawn = [s for s in parts if exports and not (own.is_from_grid or s.meaning.part)]
        drawn = [s for s in drawn if s.meaning.is_from_grid or check.displaces(exports[0], [s])]
        if drawn and not check.displaces(exports[0], [whole]):
            _learn(drawn[0], "name", (), is_from_grid=True, flow="import")
            for gross in {whole, *parts} - {drawn[0]}:
                _settle(gross, "other", "gross", drawn[:1])
        elif not parts or (whole.is_nameless and any(part.is_nameless for part in parts)):
            continue  # as a register's closing reading is its opening reading and the use
        elif 0 < len(unmetered := list(filter(_is_allocated, parts))) < len(parts):
            _as_billed(whole, parts, unmetered)
        elif len(sides) < 2 and whole.climbs > parts[0].climbs:
            _settle(whole, "register", "sum", parts)
            for part in parts:
                _learn(part, "in_sum", [whole], part=part.meaning.part or part.name, rest="")
        elif len(sides) < 2:
            bare = {"part": "", "rate": "", "rest": ""}
            whole.meaning = replace(own.under(parts[0].meaning), **bare)  # type: ignore[arg-type]
            _learn(whole, "sum", parts, is_total=True)
            _as_rates_beside_others(parts)
            for part in parts:
                part.meaning = replace(part.meaning, flow=whole.meaning.flow)
                _as_part(part, "in_sum", [whole])
        elif not own.flow:
            _settle(whole, "total", "sum", parts)


def _as_billed(whole: Stream, parts: Streams, unmetered: Streams) -> None:
    """A bill may add losses and shares to what the home's own meter measured."""
    _settle(whole, "total", "sum", parts)
    for part in unmetered:
        _settle(part, "other", "name")


def _is_allocated(stream: Stream) -> bool:
    return words("allocated").occur_in(stream.name)


def _as_rates_beside_others(parts: Streams) -> None:
    """What adds up with known rates to their total is a rate too, as `Standard` is with `Peak`."""
    if any(part.meaning.rate for part in parts):
        for part in (part for part in parts if not part.meaning.part):
            name = part.meaning.rest or part.name
            part.meaning = replace(part.meaning, part=name, rate=name, rest="")


def _match_sunshine(streams: Streams) -> None:
    """Where no name says export, what follows the sun and displaces the rest is, by any name."""
    if any(stream.meaning.direction == "export" or stream.is_signed for stream in streams):
        return
    kinds = defaultdict(list)  # the rates of one flow go together
    for s in (s for s in streams if not s.is_nameless and (s.meaning.is_electric or s.labels)):
        kinds[words("import").found_in(s.name) if s.meaning.rate else s].append(s)
    for sent in (own for own in kinds.values() if not any(s.is_given for s in own)):
        others = [s for own in kinds.values() if own is not sent for s in own]
        if others and sent[0].is_daytime and check.is_solar(sent, others):
            for stream in sent:
                _learn(stream, "sunshine", (), flow="export", rest="")


def _match_signs(streams: Streams) -> None:
    """Lone "export" of both signs is net. "Net" that stays above zero beside export is import."""
    exports = [stream for stream in streams if stream.meaning.flow == "export"]
    is_alone = all(stream.meaning.direction == "export" for stream in streams)
    for own in (stream for stream in streams if not stream.is_given):
        rarer = min((own.kwh > 0).sum(), (own.kwh < 0).sum())
        if is_alone and own in exports and rarer > max(2, 0.01 * own.present.sum()):
            _learn(own, "signs", (), flow="net")
        elif own.meaning.flow == "net" and own.meaning.is_from_grid and exports and not rarer:
            _learn(own, "signs", (), flow="import")


def _as_part(stream: Stream, evidence: str, wholes: Streams) -> None:
    """A phase is read as well, if it may serve where its total is missing. A rate always is."""
    _settle(stream, "rate" if stream.meaning.rate else "part", evidence, wholes)
    lacking = stream.present & np.isnan(check.total_of(wholes)) & ~np.isnan(stream.kwh)
    stream.is_read = bool(stream.meaning.part and (stream.key.labels or lacking.mean() > 0.01))
    stream.is_read |= evidence != "over_total" and _is_rate_of(stream, wholes)


def _mark_partial_rates(streams: Streams, taken: Streams) -> None:
    """Rates that fall short of their total must not stand in for it where it is missing."""
    rates = [s for s in streams if s.is_read and s.role and s.role.role == "rate"]
    rates = [stream for stream in rates if stream.meaning.direction == "import"]
    if rates and taken and check.ratio_of(taken[0], rates) > 1.1:
        for stream in rates:
            stream.meaning = replace(stream.meaning, is_in_total=True)


def _is_rate_of(stream: Stream, wholes: Streams) -> bool:
    """Whether it is the import of one rate, in the same quantity as the streams that are read."""
    said, whole = stream.meaning, wholes[0].meaning
    is_alike = said.is_power == whole.is_power and said.direction == whole.direction == "import"
    return bool(said.rate) and is_alike and not stream.unwanted_as


def _drawbacks(stream: Stream) -> tuple[object, ...]:
    """Of streams that hold the same energy, the one with the least of these is read."""
    said, is_bare = stream.meaning, not (stream.meaning.is_known or stream.meaning.is_value)
    is_mains = any(map(words("mains").name, stream.labels))
    return (
        (not stream.is_given, stream.is_idle, not is_mains, not said.is_known, is_bare),
        (said.flow in ("net", "generation"), round(np.log2(stream.hours)), said.is_power),
        (not (said.unit or said.implied_unit), stream.is_dial),
        (bool(said.rest) and not (said.is_total or said.flow), bool(said.part), not said.rate),
        (not said.is_from_grid, not said.is_total, bool(said.rest), said.flow is None),
        (words("unchecked").occur_in(stream.column), words("dial").occur_in(stream.column)),
    )


def _choose(streams: Streams, direction: Direction, exports: Streams) -> list[Stream]:
    """Read the best stream of a direction and what adds to it, and account for the others."""
    read: list[Stream] = []
    own = [stream for stream in _open(streams) if stream.meaning.direction == direction]
    beside = [stream for stream in streams[:_MOST_COMPARED] if not stream.meaning.is_other]
    for stream in sorted(own, key=_drawbacks):
        said = stream.meaning
        rivals = [other for other in read if (other.present & stream.present).any()]
        if direction in stream.unwanted_as:
            is_explained = said.flow or stream.is_idle or not (said.rest and said.unit)
            _settle(stream, "ignored" if is_explained else "unknown", "given")
            continue
        if not stream.is_idle and any(_describes(stream, other) for other in beside):
            _settle(stream, "unknown", "none")
            continue
        if not read:  # beside export in kWh, a heading that says nothing is not the import
            is_read = said.is_known or not any(other.meaning.unit for other in exports)
        elif stream.is_idle:
            is_read = stream.is_given or bool(read[0].meaning.part and _adds_to(stream, read))
        elif rivals:
            is_read = _adds_to(stream, rivals) or _repeats(stream, rivals)
        else:
            is_read = _takes_turns(stream, read)
        if is_read:
            evidence, others = stream.learnt or ("name" if said.is_known else "only", ())
            _settle(stream, said.flow or "import", "given" if stream.is_given else evidence, others)
            read.append(stream)
        elif stream.is_idle and read and not read[0].meaning.part and _is_rate_of(stream, read):
            _as_part(stream, "idle_rate", read)
        elif stream.is_idle or not rivals:
            _settle(stream, *(("empty", "zero") if stream.is_idle else ("unknown", "none")))
        elif not stream.role:
            _explain(stream, rivals, any(not other.is_idle for other in exports))
    return read


def _lacks_unit_of(stream: Stream, other: Stream) -> bool:
    """Whether its heading names no energy, where that of another column states a unit."""
    own, theirs = meaning_of(stream.name), meaning_of(other.column)
    is_energy = own.unit or own.implied_unit or own.is_energy or own.is_register
    is_beside = stream.table is other.table and bool(theirs.unit or theirs.implied_unit)
    return is_beside and not (is_energy or stream.is_given or stream.learnt)


def _describes(stream: Stream, other: Stream) -> bool:
    """Whether it only speaks of a flow, rate or phase, as `Feed-in tariff` and `Peak share` do."""
    own, theirs = meaning_of(stream.name), meaning_of(other.name)
    is_unitless = _lacks_unit_of(stream, other)
    if not own.part:
        return is_unitless and bool(own.flow) and words("about_energy").occur_in(own.rest)
    if stream.is_given or own.is_electric or own.rate != theirs.rate or not theirs.part:
        return False
    more = own.part.replace(theirs.part, "", 1) if theirs.part in own.part else ""
    return (is_unitless and bool(more or own.rate)) or words("about_energy").occur_in(more)


def _takes_turns(stream: Stream, read: Streams) -> bool:
    """Whether to read a stream that has readings only where the others have none."""
    is_unclear = stream.is_foreign or (stream.meaning.rest and not stream.meaning.flow)
    if is_unclear and not stream.is_nameless and (stream.is_daytime or not read[0].meaning.part):
        raise _Doubt(stream, read)
    return not stream.is_nameless


def _adds_to(stream: Stream, rivals: Streams) -> bool:
    """Whether it is another rate, phase or circuit, whose energy the others do not hold."""
    first, said = rivals[0].meaning, stream.meaning
    is_alike = (stream.climbs, said.is_power) == (rivals[0].climbs, first.is_power)
    is_apart = said.flow == "generation" != first.flow or first.is_total
    if stream.is_given or not (said.part and is_alike) or is_apart or _is_coarser(stream, rivals):
        return stream.is_given
    if first.part:
        if not (stream.is_idle or meaning_of(stream.name).flow) and _lacks_unit_of(
            stream, rivals[0]
        ):
            raise _Doubt(stream, rivals)  # `Peak` beside `Day kWh` may be a rate or a maximum
        is_new = all(said.part != rival.meaning.part for rival in rivals)
        return is_new and bool(said.rate) == bool(first.rate)
    if not said.rate or check.is_within(stream, rivals):
        return False
    if first.rest or not said.is_electric or (first.unit and not said.unit):
        raise _Doubt(stream, rivals)
    # `Usage` beside a larger `Controlled load` is only the general circuit.
    rivals[0].meaning = replace(first, part=rivals[0].name, rate=rivals[0].name)
    _learn(stream, "exceeds", rivals[:1])
    return True


def _is_coarser(stream: Stream, rivals: Streams) -> bool:
    """Whether it is the same energy at a longer interval, as rows labelled `day` may be."""
    return stream.hours > 1.5 * rivals[0].hours and abs(check.ratio_of(stream, rivals) - 1) < 0.02


def _repeats(stream: Stream, rivals: Streams) -> bool:
    """Whether other rows or blocks give the same readings, perhaps corrected or for longer."""
    first, said = rivals[0].meaning, stream.meaning
    is_alike = stream.column == rivals[0].column and said == first
    if stream.table is not rivals[0].table and is_alike:
        return True  # its conflicts, if any, come to light in the readings
    is_left_to_user = bool(stream.table.options.conflicts)
    if is_same := is_alike and (is_left_to_user or check.is_sum(stream, rivals[:1], 0.5)):
        _learn(stream, "same_readings", rivals[:1])
    return bool(is_same)


def _explain(stream: Stream, rivals: Streams, has_export: bool) -> None:
    """Say why a stream is not read beside its rivals, or raise the doubt."""
    said, first = stream.meaning, rivals[0].meaning
    is_within, is_smaller = check.is_within(stream, rivals), check.ratio_of(stream, rivals) < 1
    is_scaled = first.is_known and (stream.is_dial or not said.unit)
    # Export may be less than import on every day, but not in every hour.
    is_no_export = has_export or (stream.hours < 12 and (is_within or not stream.is_daytime))
    is_spare = has_export or first.is_total or words("comparison").occur_in(stream.column)
    is_piece = first.is_total and is_no_export and not (said.is_total or stream.is_dial)
    is_guess = stream.column != rivals[0].column and not (stream.is_named or rivals[0].is_named)
    if said.flow in ("net", "generation") and said.flow != first.flow:
        _settle(stream, "total" if said.flow == "net" else "other", "name")
        is_useful = said.flow == "net" and is_within and not has_export
        stream.is_read = bool(stream.key.labels) or is_useful
    elif said.part and _is_coarser(stream, rivals):
        _settle(stream, "copy", "same_total", rivals)
    elif said.part and (not first.part or (is_within and bool(said.rate) != bool(first.rate))):
        _as_part(stream, "name" if is_within else "over_total", rivals)
    elif check.is_copy(stream, rivals) and (len(rivals) > 1 or said.part == first.part):
        _settle(stream, "register" if stream.climbs else "copy", "same_total", rivals)
    elif is_guess:
        raise _Doubt(stream, rivals)
    elif said.is_power and not first.is_power and (first.flow or not first.rest):
        _settle(stream, "other", "power", rivals)
    elif is_scaled and check.is_proportional(stream, rivals):
        _settle(stream, "copy", "proportional", rivals)
    elif first.is_from_grid > said.is_from_grid and said.flow and (has_export or not is_smaller):
        _settle(stream, "other", "gross", rivals)
    elif is_piece and not stream.is_nameless and (is_smaller or said.rest):
        _as_part(stream, "name" if is_smaller else "over_total", rivals)
    elif _may_be_left(stream, rivals[0], is_spare or (is_no_export and is_within)):
        _settle(stream, "unknown", "none")
    else:
        raise _Doubt(stream, rivals)
    # The same energy is read too if it has days that the other lacks or, in one table, readings.
    is_beside, rival = stream.table is rivals[0].table, rivals[0]
    when = np.arange(len(stream.values)) if is_beside else stream.axis.days
    if stream.role and not np.isin(when[stream.present], when[rival.present]).all():
        is_same = stream.role.evidence == "same_total" and (said.unit or not first.unit)
        stream.is_read |= bool(is_same) or (stream.role.evidence == "power" and not is_beside)


def _may_be_left(stream: Stream, rival: Stream, is_no_export: bool) -> bool:
    """Whether an unexplained stream is no rate or export, and so can be reported and left."""
    said, first = stream.meaning, rival.meaning
    if stream.is_nameless:  # beside headings that state a unit, one that states none is no energy
        is_suspect = first.part or (stream.is_daytime and not is_no_export)
        return bool(first.unit or first.implied_unit or not is_suspect)
    is_whole = not first.rate and (first.flow or not first.rest)
    is_lesser = said.rest or first.is_total > said.is_total
    return bool(is_whole and is_lesser and is_no_export and not stream.is_foreign)


def _two_readings(
    stream: Stream, read: Streams, streams: Streams, table: str, has_id: bool
) -> InputError:
    """Show the energy of each reading, and the options that choose it and keep all the rest."""
    unsettled = [s for s in _open(streams) if s.meaning.direction == stream.meaning.direction]
    unsettled = [s for s in unsettled if s is not stream and not (s.is_idle or s.is_nameless)]
    kin = [s for s in unsettled if s.meaning.part and s.climbs == stream.climbs]
    sides = [list(read), [stream, *(kin if stream.meaning.part else ())]]
    every = [*sides[0], stream, *unsettled]
    sides = sides[::-1] if read[0].is_daytime > stream.is_daytime else sides
    names = [" + ".join(quoted(s.name) for s in side) for side in sides]
    sums = [float(np.nansum(np.abs(check.total_of(side)))) for side in sides]
    both = _say("two_readings", name=table, a=names[0], b=names[1], a_sum=sums[0], b_sum=sums[1])
    flow = "export" if all(s.meaning.direction == "export" for s in (stream, *read)) else "import"
    if stream.column not in {other.column for other in read}:
        first, second, added = (",".join({s.column: 0 for s in own}) for own in (*sides, every))
        key = "which_export" if flow == "export" else "which_column" if has_id else "or_meters"
        return InputError(_say(key, both=both, first=first, second=second, added=added))
    # Rows with labels that are not named are left out, so each choice names the other flow too.
    kept = [s for s in streams if s.is_read and s.meaning.direction != flow]

    def labels(**flows: Streams) -> str:
        """Each stream goes by the label that the fewest others share."""
        named = {s: s.meaning.direction for s in kept} | {s: f for f in flows for s in flows[f]}
        cells = (
            min(s.labels, key=lambda c: sum(c in o.labels for o in streams), default="")
            for s in named
        )
        return ",".join({f"{c}={f}": 0 for c, f in zip(cells, named.values(), strict=True) if c})

    first, second, added = (labels(**{flow: own}) for own in (*sides, every))
    opposed = labels(**{"import": every, "export": sides[1]})
    layout = stream.table.layout
    ids = ",".join(filter(None, [*layout.within, layout.id, *layout.labels]))
    choices = {"first": first, "second": second, "added": added, "opposed": opposed, "ids": ids}
    return InputError(_say("which_label", both=both, **choices))
