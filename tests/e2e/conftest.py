import collections
import contextlib
import itertools
import os

import pytest
from harness import Agent, Lab, Mirror
from harness.servers import MissingServer

SLOW_TEST_WEIGHT = 8
numbers = itertools.count(1)


@pytest.fixture(scope="session")
def lab():
    """The servers, shared by all tests: put back any setting that you change, or ask for a role of your own."""
    servers = Lab()
    yield servers
    servers.close()


@pytest.fixture
def closing():
    """Closes the agents given to it after the test, and prints their logs, which pytest shows on a failure."""
    with contextlib.ExitStack() as stack:

        def register(agent):
            stack.callback(agent.close)
            stack.callback(lambda: print(f"--- {agent.log_file}\n{agent.log[-6000:]}"))
            return agent

        yield register


@pytest.fixture
def agent(tmp_path, closing):
    """agent(text, name="job.conf") gives an Agent for a job file of the test's own."""
    return lambda text="", name="job.conf": closing(Agent(tmp_path, text, name))


@pytest.fixture
def mirror(lab, tmp_path, closing):
    """mirror("mysql", "postgres", sink_options="...") gives a Mirror of a new, empty database."""

    def make(source, target, **parts):
        name = f"db{next(numbers)}"
        return closing(Mirror(lab, tmp_path / name, name, source, target, **parts))

    return make


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker takes one file after another, so they end together if the long files come first."""
    weights = collections.Counter()
    for item in items:
        weights[item.path] += SLOW_TEST_WEIGHT if item.get_closest_marker("slow") else 1
    items.sort(key=lambda item: (-weights[item.path], item.path))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A server that is not installed skips its tests, except in CI."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(MissingServer) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"Skipped: {call.excinfo.value}")
