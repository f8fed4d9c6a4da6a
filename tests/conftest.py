import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest

from pqtap_testbed.seams.cores import Topology
from tests.support.cli import Pqtap

for variable in ("PQTAP_RESULTS", "PQTAP_DB"):
    os.environ.pop(variable, None)
# What the tests' campaigns and databases are trusted by is none of the user's business.
STATE = tempfile.TemporaryDirectory(prefix="pqtap-state-")
os.environ["XDG_STATE_HOME"] = STATE.name
gc.set_threshold(100_000)  # as the program has it
# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A campaign locks the physical cores that it may use, so each test process gets cores of its own.
CORES = sorted(Topology.of().ranked(os.sched_getaffinity(0)))
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    step = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, CORES[int(worker.removeprefix("gw")) % len(CORES) :: step])


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="only the cases that are marked `sample`")


def pytest_collection_modifyitems(config, items):
    def is_sampled(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return any(mark.kwargs.items() <= parameters.items() for mark in item.iter_markers("sample"))

    if config.getoption("sample"):
        items[:] = filter(is_sampled, items)


def pytest_unconfigure():
    STATE.cleanup()


def pytest_xdist_auto_num_workers():
    return min(2, len(CORES))


@pytest.fixture(scope="session")
def shared():
    """Public captures and reference data, which live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "captures/truth.csv").exists():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture
def pqtap(tmp_path):
    """The program, with a results folder of its own."""
    with Pqtap(tmp_path / "results") as program:
        yield program


@pytest.fixture(scope="module")
def module_pqtap(tmp_path_factory):
    """The program, with a results folder that a module's tests share."""
    with Pqtap(tmp_path_factory.mktemp("module") / "results") as program:
        yield program
