"""A reduce attempt: its segment of every spill -> merge -> groups -> reducer -> part."""

from fastmr.core.reductions import Copy
from fastmr.core.spill import read_segment
from fastmr.core.streams import Reduction
from fastmr.counters import count
from fastmr.operators.base import NativeReducer
from fastmr.tasks.calls import PythonReduction
from fastmr.tasks.manifest import read_manifest
from fastmr.tasks.running import RunningAttempt


def run_reduce(running: RunningAttempt) -> None:
    partition = running.attempt.task.number
    map_outputs = read_manifest(running.attempt.map_outputs)
    spills = [spill for map_output in map_outputs for spill in map_output]
    segments = [read_segment(spill, partition) for spill in spills]
    before = (
        sum(segment.records_before for segment in segments),
        sum(segment.key_bytes_before for segment in segments),
        sum(segment.value_bytes_before for segment in segments),
    )
    reduction = _reduction(running)
    with running.output(before) as sink, running.passes.merged(segments) as records:
        reduction.run(records, sink)
        reduction.close(sink)

    count(
        running.counters,
        REDUCE_INPUT_GROUPS=reduction.groups,
        REDUCE_SHUFFLE_BYTES=sum(segment.size for segment in segments),
        REDUCE_INPUT_RECORDS=reduction.records,
        REDUCE_OUTPUT_RECORDS=sink.records,
        SPILLED_RECORDS=reduction.records + running.passes.rewritten,
        SHUFFLED_MAPS=len(map_outputs),
        FAILED_SHUFFLE=0,
        MERGED_MAP_OUTPUTS=len(map_outputs),
        INTERMEDIATE_MERGES=running.passes.merges,
    )


def _reduction(running: RunningAttempt) -> Reduction:
    reducer, keys = running.stage.reducer, running.new_keys()
    if reducer is None:
        return Copy()
    if isinstance(reducer, NativeReducer):
        return reducer.reduction(keys)
    return PythonReduction(reducer, running.context(), keys, combining=False)
