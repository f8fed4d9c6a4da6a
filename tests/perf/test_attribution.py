import pytest

from pqtap_model.errors import PqtapError
from pqtap_model.manifest import Usage
from pqtap_perf import rules
from pqtap_perf.attribution import Window, attribute
from pqtap_perf.samples import Frame, parse
from pqtap_testbed.measure.profiling import excess_warning

SCRIPT = """\
 812   100.000000001:    1000000 cpu-clock/period=1000000/:
\t    7f0000001000 warming_up (/opt/my libs (old)/libcrypto.so.3)

 812   101.000000000:    1000000 cpu-clock/period=1000000/:
\t    7f0000001000 bn_mul_mont (/opt/my libs (old)/libcrypto.so.3)
\t    7f0000002000 tls_construct_cert_verify (/opt/libssl.so.3)
\t    7f0000003000 state_machine (/opt/libssl.so.3)

 812   101.100000000:    3000000 cpu-clock/period=1000000/:
\tffffffffc0001000 ixgbe_xmit_frame (/lib/modules/6.1.0/kernel/ixgbe.ko)
\tffffffff81001000 __x64_sys_sendto ([kernel.kallsyms])

   0   101.200000000:    1000000 cpu-clock/period=1000000/:
\tffffffff81002000 do_idle ([kernel.kallsyms])

 812   101.300000000:    3000017 cpu_core/cycles,period=3000017/:  7f01 bn_mul_mont (/libcrypto.so.3)
"""


def column(rows, key, value):
    return {row[key]: row[value] for row in rows}


def test_only_busy_samples_inside_the_window_count_and_cycles_are_not_time():
    tables = attribute(parse(SCRIPT.splitlines()), Window("server", 2, "core", rules.Role(), start_ns=101e9))
    (window,) = tables["cpu_windows"]
    assert (window["cpu_ns"], window["cycles"], window["instructions"]) == (4_000_000, 3_000_017, None)
    assert column(tables["cpu_libraries"], "library", "share") == {"driver": 0.75, "libcrypto": 0.25}
    assert column(tables["cpu_operations"], "operation", "cpu_ns") == {"network stack": 3e6, "signing": 1e6}
    assert tables["cpu_stacks"][1]["stack"] == "state_machine;tls_construct_cert_verify;bn_mul_mont"


def test_a_recording_of_cycles_alone_has_shares_but_no_time():
    tables = attribute(parse(SCRIPT.splitlines()[-1:]), Window("server", 2, "core", rules.Role()))
    assert [(row["cpu_ns"], row["share"]) for row in tables["cpu_libraries"]] == [(None, 1)]


@pytest.mark.parametrize(
    ("event", "user_only"),
    [("cpu-clock:u", True), ("cpu-clock/period=1/u", True), ("cycles:ppp", False), ("cycles:uk", False)],
)
def test_a_recording_without_the_kernel_says_so(event, user_only):
    (sample,) = parse([f"  1  1.000000000:  1 {event}: "])
    assert sample.user_only is user_only


def test_lost_samples_are_an_error():
    with pytest.raises(PqtapError, match="lost samples"):
        list(parse(["  812  1.000000000: PERF_RECORD_LOST lost 12"]))


@pytest.mark.parametrize(
    ("file", "symbol", "library"),
    [
        ("/usr/lib/libcrypto.so.1.1", "f", "libcrypto"),
        ("/usr/lib/libc-2.31.so", "f", "libc"),
        ("/x/pqtap-liboqs.so", "f", "liboqs"),
        ("/usr/bin/python3.9", "f", "python"),
        ("/usr/lib/libz.so.1.2.11", "f", "libz"),
        ("[ixgbe]", "poll", "driver"),
        ("[kernel.kallsyms]", "veth_xmit", "driver"),
        ("[kernel.kallsyms]", "enable_irq", "kernel"),
        ("[unknown]", "[unknown]", "unknown"),
    ],
)
def test_library_names_have_no_version(file, symbol, library):
    assert rules.library(Frame(symbol, file, in_kernel=file in ("[ixgbe]", "[kernel.kallsyms]"))) == library


def test_a_cut_off_stack_is_attributed_only_where_that_is_certain():
    stack = [Frame("pqcrystals_dilithium3_avx2_poly_ntt", "liboqs.so", in_kernel=False)]
    assert [rules.operation(stack, rules.Role(side)) for side in ("signs", "verifies", "both")] == [
        "signing",
        "verification",
        "unknown",
    ]


def test_the_end_of_a_stack_that_was_cut_off_is_no_frame_of_the_kernel():
    lines = [
        "  1  1.000000000:  1 cpu-clock: ",
        "\t    7f0000001000 OQS_KEM_bike_l1_decode (/x/pqtap-liboqs.so)",
        "\tffffffffffffffff [unknown] ([unknown])",
    ]
    (sample,) = parse(lines)
    assert [frame.symbol for frame in sample.frames] == ["OQS_KEM_bike_l1_decode"]
    assert rules.operation(sample.frames, rules.Role("verifies")) == "decapsulation"


def test_a_bare_hash_belongs_to_a_signature_only_if_that_is_made_of_hashes():
    stack = [Frame("sha256_block_data_order_shaext", "libcrypto.so.3", in_kernel=False)]
    assert rules.operation(stack, rules.Role("signs", "sphincssha2128fsimple")) == "signing"
    assert rules.operation(stack, rules.Role("signs", "rsa:2048")) == "symmetric cryptography"


@pytest.mark.parametrize(
    ("scope", "own_ms", "perf_ms", "warns"),
    [
        ("process", 4000, 4300, False),
        ("process", 4000, 4500, True),
        ("process", 40, 60, False),  # 20 samples
        ("core", 4000, 8000, False),
    ],
)
def test_only_an_excess_beyond_sampling_gets_a_warning(scope, own_ms, perf_ms, warns):
    usage = Usage(handshakes=200, cpu_user_ns=own_ms * 10**6, cpu_system_ns=own_ms * 10**6, peak_rss_bytes=1)
    window = {"side": "server", "scope": scope, "handshakes": 100, "cpu_ns": perf_ms * 10**6}
    assert bool(excess_warning(window, usage, 499)) == warns
