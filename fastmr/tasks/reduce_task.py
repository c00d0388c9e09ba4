"""A reduce attempt: its segment of every spill -> merge -> groups -> reducer -> mappers -> part."""

from fastmr.core.keys import KeyCodec
from fastmr.core.order import GroupKeys, Recoding, Regrouped
from fastmr.core.reductions import Copy
from fastmr.core.spill import read_segment
from fastmr.core.streams import RecordStream, Reduction, Sink
from fastmr.counters import count
from fastmr.operators.base import NativeReducer, ObjectReducer
from fastmr.tasks.manifest import read_manifest
from fastmr.tasks.reducing import PythonReduction
from fastmr.tasks.running import RunningAttempt


def run_reduce(running: RunningAttempt) -> None:
    recipe, partition = running.stage.recipe, running.attempt.task.number
    map_outputs = read_manifest(running.attempt.map_outputs)
    segments = [read_segment(spill, partition) for spills in map_outputs for spill in spills]
    part = running.outputs.part(
        before=(
            sum(segment.records_before for segment in segments),
            sum(segment.key_bytes_before for segment in segments),
            sum(segment.value_bytes_before for segment in segments),
        )
    )
    with running.chain(recipe.after, part) as sink, running.passes.merged(segments) as records:
        reduction = _reduce(running, records, sink)
    count(running.step_counters[recipe.steps[-1].number], REDUCE_OUTPUT_RECORDS=sink.records)
    count(
        running.counters,
        REDUCE_INPUT_GROUPS=reduction.groups,
        REDUCE_SHUFFLE_BYTES=sum(segment.size for segment in segments),
        REDUCE_INPUT_RECORDS=reduction.records,
        REDUCE_OUTPUT_RECORDS=part.records,
        SPILLED_RECORDS=reduction.records + running.passes.rewritten,
        SHUFFLED_MAPS=len(map_outputs),
        FAILED_SHUFFLE=0,
        MERGED_MAP_OUTPUTS=len(map_outputs),
        INTERMEDIATE_MERGES=running.passes.merges,
    )


def _reduce(running: RunningAttempt, records: RecordStream, sink: Sink) -> Reduction:
    recipe, keys = running.stage.recipe, running.shuffle_keys()
    # The identity gives each record its whole key back, so it needs no groups.
    regrouped = bool(recipe.order.grouping_fields) and recipe.reducer is not None
    if regrouped:
        records = Regrouped(records, keys, recipe.order)
        keys = GroupKeys(keys.values, recipe.order)
    if not keys.is_plain:
        sink = Recoding(keys, sink)
    with running.context(recipe.steps[-1]):  # For a native reducer that runs a command.
        reduction = _reduction(running, keys, regrouped)
        reduction.run(records, sink)
        reduction.close(sink)
    return reduction


def _reduction(running: RunningAttempt, keys: KeyCodec, regrouped: bool) -> Reduction:
    recipe, code = running.stage.recipe, running.stage.recipe.reducer
    if code is None:
        return Copy()
    if isinstance(code, NativeReducer):
        return code.reduction(keys)
    if isinstance(code, ObjectReducer):
        regrouped = False
        code = code.function(len(running.stage.feeds), running.bench, running.new_path)
    context = running.context(recipe.steps[-1])
    return PythonReduction(code, context, keys, combining=False, with_rest=regrouped)
