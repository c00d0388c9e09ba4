import pytest

from tests.faults.runs import Runner, write_numbers


@pytest.fixture
def executor():
    """What runs the attempts of the tests that take `run`."""
    return "processes"


@pytest.fixture
def run(here, executor):
    """The working directory has the numbers 0 to 99 in `in`, in four files."""
    write_numbers()
    return Runner(executor)
