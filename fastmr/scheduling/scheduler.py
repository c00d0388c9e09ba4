"""Run a stage's maps and then its reducers, on whatever executor the dispatcher has."""

import math
import os
import time
from collections import Counter
from contextlib import suppress

from fastmr import settings
from fastmr.core.errors import DamagedFile
from fastmr.formats.base import Split
from fastmr.scheduling.cancellation import Cancellation
from fastmr.scheduling.dispatcher import Dispatcher
from fastmr.scheduling.executor import REPORT_SECONDS
from fastmr.scheduling.maps import Maps
from fastmr.scheduling.meter import Meter
from fastmr.scheduling.plan import Portion
from fastmr.scheduling.results import Results
from fastmr.scheduling.reuse import Done, Reuse, Won, digest_of_attempts
from fastmr.scheduling.schedule import Schedule
from fastmr.tasks.manifest import MapOutput, append_news
from fastmr.tasks.reports import Failure, Success, TaskFailed
from fastmr.tasks.stage import MAP, REDUCE, SAMPLE, SPOOL_SUFFIX, Task

# A small job that has taken this long in one worker is not small.
_UBER_SECONDS = 0.5
_PIECE_SECONDS = 0.003


class Scheduler:
    def __init__(
        self,
        schedule: Schedule,
        dispatcher: Dispatcher,
        results: Results,
        reuse: Reuse,
        meter: Meter,
        cancellation: Cancellation,
    ) -> None:
        self._schedule = schedule
        self._dispatcher = dispatcher
        self._results = results
        self._reuse = reuse
        self._meter = meter
        self._cancellation = cancellation
        portions = {number: won.reads for number, won in schedule.reused.items()}
        self._maps = Maps(schedule.stage_id, portions, schedule.decoding.release)
        self._decoded_ends: dict[int, int] = {}
        self._losses: Counter[tuple[int, int]] = Counter()
        self._read_by_reducers: object = None  # None while there are maps to run.
        self._in_turn_until = 0.0
        if schedule.in_turn:
            seconds = math.inf if schedule.settings[settings.UBER] else _UBER_SECONDS
            self._in_turn_until = time.monotonic() + seconds

    def run(self) -> Done:
        schedule, results = self._schedule, self._results
        self._skip_files(schedule.damaged)
        if schedule.total_order and schedule.reducers > 1:
            self._sample()
        for number, won in schedule.reused.items():
            results.add_reused(self._maps.task(number), won.success, self._maps.size(number))
        self._add_maps(schedule.maps)
        schedule.decoding.start()
        while self._read_by_reducers is None:
            self._run_tasks(decoding=True)
            results.check_left_out(MAP, len(self._maps.portions))
            order = {MAP: [n for n in self._maps.in_order() if n in results.won[MAP]]}
            self._add_reducers([results.won[MAP][number] for number in order[MAP]])
            self._run_tasks(until_maps_are_lost=True)
        if schedule.reducers:
            order[REDUCE] = sorted(results.won[REDUCE])
        self._meter.report((), maps_done=True)
        return results.total(order, self._dispatcher.counters)

    def _sample(self) -> None:
        if earlier := self._reuse.won(SAMPLE):
            self._use_bounds(earlier[0].success)
        else:
            wholes = tuple((whole.feed, whole.split) for whole in self._schedule.files.values())
            self._dispatcher.add(Task(self._schedule.stage_id, SAMPLE, 0, wholes))
            self._run_tasks()

    def _use_bounds(self, sample: Success) -> None:
        self._dispatcher.template = self._dispatcher.template._replace(bounds=sample.bounds)

    def _add_maps(self, portions: list[Portion]) -> None:
        numbers = [self._maps.add(portion) for portion in portions]
        # The longest first, so that none of them is left to run alone at the end.
        for number in sorted(numbers, key=self._maps.size, reverse=True):
            self._dispatcher.add(self._maps.task(number), self._maps.size(number))

    def _add_reducers(self, maps: list[Success]) -> None:
        schedule, results = self._schedule, self._results
        self._read_by_reducers = digest_of_attempts(maps)
        if schedule.reducers:
            with suppress(FileNotFoundError):
                os.unlink(schedule.manifest)
            news = [MapOutput(s.attempt.id, "", (n,), (0, 0), s.spills) for n, s in enumerate(maps)]
            append_news(schedule.manifest, [*news, None])
        earlier = self._reuse.won(REDUCE)
        for task in self._reducer_tasks():
            if task.number in results.won[REDUCE]:
                continue
            if task.number in earlier and earlier[task.number].reads == self._read_by_reducers:
                results.add_reused(task, earlier[task.number].success, 0)
            else:
                self._reuse.withdraw(task)
                self._dispatcher.add(task)

    def _reducer_tasks(self) -> list[Task]:
        return [Task(self._schedule.stage_id, REDUCE, n) for n in range(self._schedule.reducers)]

    def _run_tasks(self, *, decoding: bool = False, until_maps_are_lost: bool = False) -> None:
        schedule, dispatcher = self._schedule, self._dispatcher
        while not (until_maps_are_lost and self._read_by_reducers is None):
            self._cancellation.check()
            if decoding:
                self._take_pieces()
            expects_pieces = decoding and schedule.decoding.is_busy
            if not (dispatcher.is_busy or expects_pieces):
                return
            in_turn_for = self._in_turn_until - time.monotonic()
            dispatcher.fill(1 if in_turn_for > 0 else None)
            timeout = min(REPORT_SECONDS, in_turn_for) if in_turn_for > 0 else REPORT_SECONDS
            if dispatcher.has_idle_slots:
                timeout = _PIECE_SECONDS if expects_pieces else timeout
                if schedule.may_recut and self._in_turn_until != math.inf:
                    dispatcher.ask_for_work()
            for outcome in dispatcher.outcomes(timeout):
                self._cancellation.check()
                if isinstance(outcome, Failure):
                    self._fail(outcome)
                else:
                    self._accept(outcome)
            maps_done = self._read_by_reducers is not None
            self._meter.tick(dispatcher.flights.values(), maps_done=maps_done)

    def _take_pieces(self) -> None:
        schedule = self._schedule
        for number, decoded in schedule.decoding.take():
            if isinstance(decoded, Split):
                piece = decoded.file.piece
                assert piece
                self._decoded_ends[number] = decoded.start + decoded.length
                work = schedule.files[number]._replace(split=decoded, size=piece.stored)
                unread = [] if number in self._results.damaged else schedule.coverage.unread([work])
                self._add_maps([tuple(stretch) for stretch in unread])
                if not unread:
                    schedule.decoding.release(piece.path)
            elif decoded is None:
                self._reuse.note_decoded(number, self._decoded_ends.get(number, 0))
            elif isinstance(decoded, DamagedFile) and schedule.settings[settings.SKIP_DAMAGED]:
                self._skip_files({number: str(decoded)})
            else:
                raise decoded

    def _accept(self, success: Success) -> None:
        task = success.attempt.task
        self._dispatcher.accept(success)
        if task.kind == SAMPLE:
            self._reuse.note_won(Won(success))
            self._use_bounds(success)
        elif task.kind == REDUCE:
            self._results.add(Won(success, self._read_by_reducers), 0)
        else:
            if success.rest:
                self._in_turn_until = 0
                slots = self._dispatcher.slots
                self._add_maps(self._maps.take_back(task.number, success.rest, slots))
            won = Won(success, self._maps.portions[task.number])
            self._results.add(won, self._maps.size(task.number))
            self._maps.finish(task.number)

    def _fail(self, failure: Failure) -> None:
        task, results = failure.attempt.task, self._results
        lost = self._map_that_wrote(failure.lost) if failure.lost else None
        is_mended = lost is not None or bool(failure.damaged)
        given_up = self._dispatcher.refuse(failure, results.skipped(task.side), is_mended=is_mended)
        if lost is not None:
            self._run_again(lost, failure)
        elif failure.damaged:
            portion = self._maps.portions[task.number]
            self._skip_files({portion[n].file_number: e for n, e in failure.damaged.items()})
        elif given_up and failure.lost.endswith(SPOOL_SUFFIX):
            with suppress(FileNotFoundError):  # So that a resumed run repeats the step before.
                os.unlink(failure.lost)
            raise TaskFailed(given_up)
        elif given_up and task.kind == SAMPLE:
            raise TaskFailed(given_up)
        elif given_up and task.kind == REDUCE:
            results.leave_out(given_up, 0, self._schedule.reducers)
        elif given_up:
            tasks = None if self._schedule.decoding.is_busy else len(self._maps.portions)
            results.leave_out(given_up, self._maps.size(task.number), tasks)
            self._maps.finish(task.number)

    def _map_that_wrote(self, path: str) -> int | None:
        maps = self._results.won[MAP].items()
        return next((n for n, won in maps if any(s.path == path for s in won.spills)), None)

    def _run_again(self, lost: int, failure: Failure) -> None:
        """A map may give other pairs when it runs again, so all that read it run again too."""
        place = self._maps.portions[lost][0].place[:2]
        self._losses[place] += 1
        if self._losses[place] >= max(2, self._schedule.settings[settings.MAX_ATTEMPTS["map"]]):
            raise TaskFailed(failure, "Its map was run again, in vain. The disk may be failing")
        self._dispatcher.mended.append(failure.gist)
        self._read_by_reducers = None
        for task in self._reducer_tasks():
            self._dispatcher.remove(task, "a map runs again")
            if not self._schedule.repeatable:
                self._results.withdraw(task, 0, "a map that it read runs again")
        self._replace_map(lost, self._maps.portions[lost], "its output was lost")

    def _skip_files(self, errors: dict[int, str]) -> None:
        """Nothing of a damaged file stays, so that it makes no difference how it was split."""
        for number, error in errors.items():
            if number not in self._results.damaged:
                self._results.skip_file(number, error)
        for number, portion in list(self._maps.portions.items()):
            healthy = tuple(work for work in portion if work.file_number not in errors)
            if len(healthy) < len(portion):
                self._replace_map(number, healthy, "it read a damaged file")

    def _replace_map(self, number: int, portion: Portion, reason: str) -> None:
        task = self._maps.task(number)
        self._dispatcher.remove(task, reason)
        self._results.withdraw(task, self._maps.size(number), reason)
        self._add_maps([portion] if portion else [])
        self._maps.remove(number)
