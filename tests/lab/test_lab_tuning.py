"""Tuning, on a constructed /sys/devices/system/cpu that only the test's host sees."""

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_testbed.lab import open_testbed
from pqtap_testbed.lab.spec import HostSpec
from pqtap_testbed.lab.tuning import Coalescing, Tuning
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.hostfacts import CPU_FOLDER
from pqtap_testbed.seams.process import NodeError
from tests.lab.rack import fake_cpus

STEADY = {"governor": "performance", "turbo": False, "c_states": False}


def test_tuning_is_set_recorded_watched_and_put_back(rack):
    server = rack.hosts["server"]
    fake_cpus(server)
    before = server.sh(f"grep -r . {CPU_FOLDER}")
    with open_testbed(rack.file(server={**STEADY, "cpu": None}), "test") as lab:
        with lab.network(Configuration(), 1, 60):
            assert lab.facts()["server"].items() >= {**STEADY, "pinned_to": 2}.items()
            assert server.sh(f"cat {CPU_FOLDER}/cpu3/cpuidle/state?/disable").split() == ["0", "1", "1"]
        server.sh(f"echo 0 > {CPU_FOLDER}/intel_pstate/no_turbo")
        with pytest.raises(NodeError, match="turbo is false, but the host has true"):
            lab.network(Configuration(), 1, 60).__enter__()
    assert server.sh(f"grep -r . {CPU_FOLDER}") == before


@pytest.mark.heavy
def test_a_setting_that_the_host_refuses_is_named_and_the_rest_put_back(rack):
    server = rack.hosts["server"]
    fake_cpus(server)
    server.sh(f"cd {CPU_FOLDER}/intel_pstate; mount --bind -o ro no_turbo no_turbo")
    before = server.sh(f"grep -r . {CPU_FOLDER}")
    with pytest.raises(UsageError, match="server refused a value among its governor, turbo, c_states"):
        open_testbed(rack.file(server=STEADY), "test").__enter__()
    assert server.sh(f"grep -r . {CPU_FOLDER}") == before


@pytest.mark.parametrize(
    ("files", "turbo"),
    [({"cpufreq/boost": "1"}, True), ({"intel_pstate/no_turbo": "1"}, False), ({}, None)],
)
def test_turbo_is_read_from_either_driver(files, turbo):
    assert Tuning(files, {}).facts()["turbo"] is turbo


def test_what_is_right_already_or_not_asked_for_is_left_alone():
    tuning = Tuning({"cpufreq/boost": "1"}, {"eth0": Coalescing("ixgbe", False, 0)})
    assert not list(tuning.changes(HostSpec(ssh="a", coalescing_us=0)))


def test_the_kernels_cpu_lists_are_read():
    assert hostfacts.parse_list("0-2,8\n") == {0, 1, 2, 8}
    assert hostfacts.parse_list("\n") == set()
