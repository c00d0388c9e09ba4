"""Run one attempt, and turn whatever happens into an Outcome."""

from fastmr.core.classes import ClassTable
from fastmr.core.control import Control
from fastmr.tasks.map_task import run_map
from fastmr.tasks.reduce_task import run_reduce
from fastmr.tasks.running import RunningAttempt
from fastmr.tasks.sample_task import run_sample
from fastmr.tasks.stage import MAP, SAMPLE, Attempt, Failure, Outcome, Stage, Success


def run_attempt(stage: Stage, attempt: Attempt, classes: ClassTable, control: Control) -> Outcome:
    try:
        running = RunningAttempt(stage, attempt, classes, control)
        try:
            return _run(running)
        finally:
            running.outputs.abandon()
    except BaseException as error:
        return failure(attempt, error)


def _run(running: RunningAttempt) -> Success:
    attempt = running.attempt
    if attempt.task.kind == SAMPLE:
        return Success(attempt, {}, {}, bounds=run_sample(running))
    if attempt.task.kind == MAP:
        spills, rest = run_map(running)
    else:
        run_reduce(running)
        spills, rest = [], None
    spool = running.outputs.finish(running.counters)
    return Success(attempt, *running.tallies(), tuple(spills), spool, rest)


def failure(attempt: Attempt, error: BaseException) -> Failure:
    import traceback  # Slow to import, and most jobs never need it.

    from fastmr.tasks.failures import describe

    return Failure(attempt, describe(error), "".join(traceback.format_exception(error)), error)
