"""Rules about what passes from the maps to the reducers."""

import math

from fastmr import settings
from fastmr.core.runs import BLOCK_BYTES, MAX_FAN_IN, RING_FOOTPRINT
from fastmr.report.advice.figures import MANY_BYTES, Advice, Figures, define
from fastmr.report.units import counted, percent, size
from fastmr.sizes import MB, format_size

_REPEATS = 20
# A short key with a number is nearly always being added up, so fewer repeats are telling.
_SMALL_RECORD_BYTES, _SMALL_RECORD_REPEATS = 16, 6
_LITTLE_SAVED = 0.1
_RECORD_FRAMING = 2  # The least that a spill adds to a record.
_LARGEST_USEFUL_RING_MB = 100


def missing_combiner(figures: Figures) -> Advice | None:
    stage, counters, groups = figures.stage, figures.counters, figures.groups
    if stage.combiner or stage.grouped or stage.reducer not in ("python", "command"):
        return None
    if not (figures.shuffles_much and groups):
        return None
    mapped_bytes, results = counters["MAP_OUTPUT_BYTES"], counters["REDUCE_OUTPUT_RECORDS"]
    small = mapped_bytes <= _SMALL_RECORD_BYTES * figures.mapped
    repeats = figures.shuffled / groups
    # A reducer that passes its values on, one by one or joined, leaves a combiner nothing to do.
    condenses = results <= groups and counters["BYTES_WRITTEN"] <= mapped_bytes / 4
    if repeats < (_SMALL_RECORD_REPEATS if small else _REPEATS) or not condenses:
        return None
    return Advice(
        "A combiner is missing",
        f"The maps sent {counted(figures.shuffled, 'record')} for {counted(groups, 'key')}, "
        f"{repeats:,.0f} to a key, and the reducers made {counted(results, 'record')} of them.",
        "If the reducer can take its own results as values, make it the combiner too"
        + ("" if stage.reducer == "command" else ". For a sum, the native one is faster still"),
        "-combiner COMMAND" if stage.reducer == "command" else "Job(combiner=fastmr.Sum())",
    )


def idle_combiner(figures: Figures) -> Advice | None:
    stage = figures.stage
    if stage.combiner != "given" or not figures.shuffles_much:
        return None
    saved = 1 - figures.shuffled / max(1, figures.mapped)
    if saved >= _LITTLE_SAVED or not figures.counters["COMBINE_INPUT_RECORDS"]:
        return None
    return Advice(
        "The combiner does not pay",
        f"Of {counted(figures.mapped, 'record')} from the maps, {figures.shuffled:,} still reached "
        f"the reducers, for {counted(figures.groups, 'key')}.",
        *(
            ("Leave out this option", "-combiner")
            if stage.reducer == "command"
            else ("Leave it out", "Job(combiner=None)")
        ),
    )


def merge_passes(figures: Figures) -> Advice | None:
    merges, spills = figures.counters["INTERMEDIATE_MERGES"], int(figures.counters["SPILLS"])
    if not merges or not (figures.shuffles_much or merges >= 100):
        return None
    # A reducer counts its input as spilled once, whatever the passes.
    extra = sum(
        attempt.counter("SPILLED_RECORDS") - attempt.counter("REDUCE_INPUT_RECORDS")
        for attempts in figures.attempts.values()
        for attempt in attempts
        if attempt.counter("INTERMEDIATE_MERGES")
    )
    if extra < figures.shuffled / 4:
        return None
    return Advice(
        "Merging took extra passes",
        f"{counted(spills, 'spill')} did not fit in one merge, which cost "
        f"{counted(merges, 'intermediate merge')}: {figures.counters['SPILLED_RECORDS']:,} records "
        f"were spilled for {figures.shuffled:,} that reached the reducers, where one pass spills "
        "each twice.",
        *_wider_merge(figures, spills),
    )


def _wider_merge(figures: Figures, spills: int) -> tuple[str, str]:
    options = figures.stage.options
    room = options["merge_bytes"]
    if options["fan_in"] < min(spills, MAX_FAN_IN):
        change = f"A merge is held to {options['fan_in']} runs. Unset that limit, or raise it"
        return change, define(settings.SORT_FACTOR, min(spills, MAX_FAN_IN))
    fitting_mb = min(_LARGEST_USEFUL_RING_MB, int(room / RING_FOOTPRINT / MB))
    if figures.given(settings.SORT_MB) and fitting_mb * MB >= 2 * options["ring_bytes"]:
        change = f"The sort buffer is only {size(options['ring_bytes'])}. Unset it, or raise it"
        return change, define(settings.SORT_MB, fitting_mb)
    # Twice the memory halves the spills, and doubles the runs that fit in a merge.
    shortfall = spills * 2 * options.get("block_bytes", BLOCK_BYTES) / room
    memory = figures.stage.memory * max(2, math.ceil(math.sqrt(shortfall)))
    return "More memory makes fewer spills and wider merges", f"--memory {format_size(memory)}"


def spill_compression(figures: Figures) -> Advice | None:
    options, stored = figures.stage.options, figures.counters["MAP_OUTPUT_MATERIALIZED_BYTES"]
    if options.get("only_if_it_pays", True) or options["codec"] == "none" or stored < MANY_BYTES:
        return None
    if figures.shuffled != figures.mapped:  # The size of what a combiner wrote is not known.
        return None
    plain = figures.counters["MAP_OUTPUT_BYTES"] + _RECORD_FRAMING * figures.mapped
    if (saved := max(0, 1 - stored / plain)) >= _LITTLE_SAVED:
        return None
    return Advice(
        "Compressing the spills does not pay",
        f"{options['codec']} made {size(stored)} of {size(plain)}, which saves {percent(saved)}.",
        "Leave compression unset, so that it is used only where it pays, or turn it off",
        define(settings.COMPRESS, "false"),
    )
