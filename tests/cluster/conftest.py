import pytest

from tests.cluster.job_level import NO_TWINS
from tests.faults.runs import Runner, write_numbers
from tests.support import MAX_SPLIT


class SteadyRunner(Runner):
    """A small file is one map with one attempt, however busy the machine is."""

    def __call__(self, *arguments, settings=None, **options):
        steady = NO_TWINS | {MAX_SPLIT: 1 << 20} | (settings or {})
        return super().__call__(*arguments, settings=steady, **options)


@pytest.fixture
def cluster(shared_cluster):
    """After each test, its workers have to be rid of the job's files and processes."""
    yield shared_cluster
    shared_cluster.wait_until_clean()


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture
def run(here, client):
    """The working directory has the numbers 0 to 99 in `in`, in four files."""
    write_numbers()
    return SteadyRunner(client)
