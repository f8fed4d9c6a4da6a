import pytest

import pqtap_db
from pqtap_eval.report.build import write_report
from pqtap_eval.report.settings import Settings
from tests.db.folders import complete, write_run
from tests.eval.campaigns import HOSTILE, TWO, author, everything


@pytest.fixture(scope="package")
def stocked(tmp_path_factory):
    """A database with two pairs in every kind of experiment. Tests only read it."""
    results = tmp_path_factory.mktemp("stocked")
    everything(results, TWO, ["X25519", "kyber512", "sikep434"], ["rsa:2048", "dilithium2"], rounds=1)
    with pqtap_db.connect_current(results) as db:
        yield db


@pytest.fixture(scope="package")
def report(stocked, tmp_path_factory):
    """The folder of that database's report."""
    out = tmp_path_factory.mktemp("report")
    write_report(stocked, [], out, Settings(title=HOSTILE))
    return out


@pytest.fixture(scope="package")
def scratch(tmp_path_factory):
    """A database to which tests add campaigns of their own names, in `scratch.results`."""
    with pqtap_db.connect(tmp_path_factory.mktemp("scratch")) as db:
        yield db


@pytest.fixture(scope="package")
def authored(scratch):
    """The same with the campaign `author`."""
    author(scratch.results)
    pqtap_db.catch_up(scratch)
    return scratch


@pytest.fixture(scope="package")
def swept(scratch):
    """The same with the campaign `sweep`, of 31 MTUs."""
    for mtu in range(600, 1501, 30):
        for times, kem in enumerate(("X25519", "MLKEM768"), 1):
            handshake = complete(times, server_bytes=times * mtu)
            write_run(scratch.results, [handshake], campaign="sweep", factors={"kem": kem, "mtu": mtu})
    return scratch
