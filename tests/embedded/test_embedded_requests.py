"""What needs neither the cross compiler nor QEMU."""

import pytest

from pqtap_embedded import device
from pqtap_embedded.bench import Limits
from pqtap_embedded.request import make_tasks
from pqtap_model.errors import PqtapError

LIMITS = Limits(192 * 1024, 16 * 1024, 2920)


def test_aliases_and_repeats_become_one_pair_each():
    tasks = make_tasks(["ml-kem-768", "MLKEM768", "secp256r1"], [], ["Small"], [], LIMITS)
    assert [str(task).removesuffix(", small") for task in tasks] == [
        *(f"MLKEM768 with mldsa44 as {role}" for role in ("client", "server")),
        *("MLKEM768 alone", "mldsa44 alone"),
        *(f"P-256 with mldsa44 as {role}" for role in ("client", "server")),
        "P-256 alone",
    ]


def test_many_samples_are_the_default_only_where_the_device_signs_with_ml_dsa():
    tasks = make_tasks([], ["mldsa44", "ecdsa_p256"], [], [], LIMITS, ["mutual", "server"])
    assert {task.default_samples for task in tasks} == {7, 200}
    assert [str(task) for task in tasks if task.default_samples == 200] == [
        "MLKEM512 with mldsa44 as client, fast",
        "MLKEM512 with mldsa44 as server, fast",
        "MLKEM512 with mldsa44 as server, fast, server only",
        "mldsa44 alone, fast",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kem", "hqc128"], "The firmware does not have hqc128. Choose from: MLKEM512"),
        (["--sig", "mldsa45"], "Did you mean"),
        (["--build", "tiny"], "Unknown build 'tiny'"),
        (["--role", "clinet"], "Did you mean client?"),
        (["--auth", "client"], "Unknown auth 'client'"),
        (["--ram-kib", "16"], "Lower --stack-kib"),
        (["--tcp-window", "100"], "1460"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(pqtap, arguments, message):
    assert message in pqtap("embedded", *arguments, status=2).stderr
    assert not pqtap.results.exists()


def test_without_the_tools_it_says_what_to_install(pqtap, tmp_path):
    message = pqtap("embedded", status=1, env={**pqtap.env, "PATH": str(tmp_path)}).stderr
    assert "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm" in message


@pytest.mark.parametrize("counted", [0, 998_999, 1_001_001])
def test_an_emulator_that_miscounts_is_refused(counted):
    with pytest.raises(PqtapError, match="no count from it can be trusted"):
        device.check_meter(counted)
