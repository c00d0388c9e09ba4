"""A map attempt: split -> mapper -> [combine table] -> ring -> spills, or straight to a part."""

import os
from contextlib import closing

from fastmr.core.collector import Collector
from fastmr.core.combining import Combining
from fastmr.core.errors import locate
from fastmr.core.fold import Fold
from fastmr.core.partition import Partitioner, RangePartitioner
from fastmr.core.runs import Spill
from fastmr.core.spill import SpillWriter, read_segment
from fastmr.core.streams import Reduction, Sink
from fastmr.counters import count
from fastmr.operators.base import NativeMapper, NativeReducer
from fastmr.settings import MIN_SPILLS
from fastmr.tasks.calls import PythonReduction, map_all
from fastmr.tasks.running import RunningAttempt
from fastmr.tasks.stage import Rest

_WORTH_COMBINING = 0.8


def run_map(running: RunningAttempt) -> tuple[list[Spill], Rest | None]:
    if running.stage.reducers:
        return _map_to_spills(running)
    with running.output() as sink:
        rest = _map(running, sink)
    count(running.counters, MAP_OUTPUT_RECORDS=sink.records, SPILLED_RECORDS=0)
    count(running.counters, FAILED_SHUFFLE=0, MERGED_MAP_OUTPUTS=0)
    return [], rest


def _map(running: RunningAttempt, sink: Sink) -> Rest | None:
    task = running.attempt.task
    assert task.split is not None
    input_format, mapper = running.stage.feeds[task.feed]
    rest = None
    with closing(input_format.open(task.split, running.bench)) as source:
        try:
            with running.context(source) as context:
                if isinstance(mapper, NativeMapper):
                    mapper.map_all(source, sink)
                else:
                    rest = map_all(mapper, context, sink)
        except BaseException as error:
            locate(error, f"in the mapper, at {source.place()}")
            raise
        count(running.counters, MAP_INPUT_RECORDS=source.records, BYTES_READ=source.bytes_read)
    return Rest(*rest) if rest else None


def _map_to_spills(running: RunningAttempt) -> tuple[list[Spill], Rest | None]:
    stage, combiner = running.stage, _combiner(running)
    collector = Collector(
        stage.options,
        running.bench.keys,
        running.new_path,
        running.bench.control,
        partitioner=(
            Partitioner(stage.reducers) if stage.bounds is None else RangePartitioner(stage.bounds)
        ),
        choose=stage.partitioner,
        combiner=combiner,
    )
    # A user's partitioner has to see each key as it was emitted, which the table does not keep.
    table = None
    if isinstance(combiner, Fold) and stage.partitioner is None:
        table = Combining(collector, combiner, stage.options.table_bytes)
    with closing(collector):
        sink = table or collector
        rest = _map(running, sink)
        if table:
            table.drain()
        spills = collector.finish()

    spilled, combined = sum(spill.records for spill in spills), collector.combined_records
    count(running.counters, SPILLS=len(spills))
    # Combining that nobody asked for gets another pass only if it has paid so far.
    pays = stage.combiner is not None or MIN_SPILLS.name in stage.settings.given
    pays = pays or spilled < _WORTH_COMBINING * sink.records
    if combiner and pays and len(spills) >= max(2, stage.settings[MIN_SPILLS]):
        spills = [_merge_and_combine(running, spills, combiner)]
        spilled += spills[0].records + running.passes.rewritten
        combined += spills[0].records
    if combiner:
        combiner.close(collector)
    count(
        running.counters,
        MAP_OUTPUT_RECORDS=sink.records,
        MAP_OUTPUT_BYTES=sink.record_bytes,
        MAP_OUTPUT_MATERIALIZED_BYTES=sum(spill.block_bytes for spill in spills),
        COMBINE_INPUT_RECORDS=(combiner.records if combiner else 0)
        + (table.folded if table else 0),
        COMBINE_OUTPUT_RECORDS=combined + (table.drained if table else 0),
        SPILLED_RECORDS=spilled,
        INTERMEDIATE_MERGES=running.passes.merges,
    )
    return spills, rest


def _combiner(running: RunningAttempt) -> Reduction | None:
    stage, keys = running.stage, running.new_keys()
    chosen = stage.reducer if stage.combiner is None else stage.combiner
    if isinstance(chosen, NativeReducer):
        return chosen.own_combiner(keys)
    if stage.combiner is None:
        return None
    return PythonReduction(stage.combiner, running.context(), keys, combining=True)


def _merge_and_combine(running: RunningAttempt, spills: list[Spill], combiner: Reduction) -> Spill:
    stage, bench = running.stage, running.bench
    with SpillWriter(running.new_path(), stage.options, bench.keys, bench.control) as writer:
        for partition in range(stage.reducers):
            with running.passes.merged(read_segment(spill, partition) for spill in spills) as run:
                combiner.run(run, writer)
            writer.next_segment()
        merged = writer.finish()
    for spill in spills:
        os.unlink(spill.path)
    return merged
