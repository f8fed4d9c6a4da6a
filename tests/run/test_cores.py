"""Which cores the tasks get, on a constructed CPU."""

from pqtap_testbed.seams.cores import Topology

CPUS = set(range(8))
FOUR_CORES = Topology("machine", CPUS, CPUS, {3, 7}, {cpu: {cpu % 4, cpu % 4 + 4} for cpu in CPUS})


def test_two_threads_of_one_core_are_a_shared_core():
    assert FOUR_CORES.shares(1, 5)
    assert not FOUR_CORES.shares(1, 2)
    assert FOUR_CORES.apart_from(CPUS, [1, 6]) == [0, 3, 4, 7]


def test_each_core_is_given_once_the_isolated_first_and_core_0_last():
    assert FOUR_CORES.ranked(CPUS) == [3, 1, 2, 0]
    assert FOUR_CORES.ranked([1, 5]) == [1]
