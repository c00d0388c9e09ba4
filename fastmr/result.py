"""What a job that has succeeded gives back."""

from typing import NamedTuple

from fastmr.counters import Counters


class Result(NamedTuple):
    """`steps` has the counters of each job of a pipeline, and `notices` were also issued as
    warnings."""

    job_id: str
    counters: Counters
    seconds: float
    notices: tuple[str, ...]
    steps: tuple[Counters, ...]

    def _repr_html_(self) -> str:
        from fastmr.report.notebook import summary_html

        return summary_html(self.job_id, self.seconds, self.counters, self.notices, self.steps)
