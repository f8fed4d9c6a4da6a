"""The file that `pqtap doctor --report` writes."""

import json
import re
from types import SimpleNamespace

import pytest

from pqtap_model.errors import PqtapError
from pqtap_testbed.doctor import Finding, Report
from pqtap_testbed.lab.spec import LabSpec

END = {"interface": "eno7", "folder": "/srv/project x"}
LAB = LabSpec(
    name="acme-lab",
    ssh_config="/home/alice/.ssh/lab",
    client={"ssh": "alice@node1.acme.example", "address": "10.0.0.1", **END},
    server={"ssh": "ssh://bob@node2:2222", "address": "10.0.0.2", **END},
    timestamper={"ssh": "node3", "capture": "moongen", "moongen": "/home/alice/MoonGen", "ports": [0, 1]},
)


def written(tmp_path, finding="", check="setup", report=None):
    (report := report or Report()).add_lab(LAB)
    report.write(file := tmp_path / "report.json", [Finding("lab", check, "error", finding, None)])
    return file.read_text()


@pytest.mark.parametrize(
    ("finding", "kept"),
    [
        ("pqtap-wire does not run on alice@node1.acme.example", "pqtap-wire does not run on (hidden)"),
        ("bob cannot reach NODE2.acme.example", "(hidden) cannot reach (hidden)"),
        ("9.1 GB free in /srv/project x", "9.1 GB free in (hidden)"),
        ("cannot read /home/carol/key: gone", "cannot read (hidden): gone"),
        ("enxa0369f1b2c3d (A0:36:9f:1b:2c:3d, mtu 1500)", "enx(hidden) ((hidden), mtu 1500)"),
        ("from 192.0.2.7:22 and 2001:db8::7: refused", "from (hidden):22 and (hidden) refused"),
        ("The connection to node3 ended: Welcome to Acme", "(hidden)"),
    ],
)
def test_names_addresses_and_paths_are_hidden(tmp_path, finding, kept):
    assert json.loads(written(tmp_path, finding))["findings"][0]["finding"] == kept


def test_what_describes_hardware_is_kept(tmp_path):
    finding = (
        "port 0 is 0000:05:00.0, /dev/ptp1, 10000baseT/Full, firmware 0x80000a73, 1.1276.0, Linux 6.1.0-18"
    )
    report = json.loads(written(tmp_path, finding))
    assert report["findings"][0]["finding"] == finding
    assert report["testbed"]["timestamper"]["ports"] == ["0", "1"]


def test_the_testbed_files_private_keys_and_sshs_words_are_left_out(tmp_path):
    text = written(tmp_path, "jump.corp: Permission denied", check="access")
    assert not re.findall(r"acme|alice|bob|node\d|10\.0\.0|project|jump", text)


def test_the_password_for_wake_on_lan_is_left_out(tmp_path):
    said = "\tWake-on: s\n\tSecureOn password: 11:22:33:44:55:6\n"
    answers = iter([["node1", "6.1", "Xeon", "", "4", "", ""], ["", *[said] * 5]])
    (report := Report()).add_host(SimpleNamespace(role="client", run_all=lambda _: next(answers)), ["eno7"])
    [nic] = json.loads(written(tmp_path, report=report))["hosts"]["client"]["interfaces"]
    assert nic["link"] == ["Wake-on: s"]


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(PqtapError, match=r"Cannot write .*report\.json: No such file .* another --report"):
        written(tmp_path / "missing")


@pytest.mark.heavy
def test_a_labs_report_has_its_hardware_and_nothing_of_where_it_is(rack, lab_pqtap, tmp_path):
    rack.hosts["server"].sh("hostname vault-7")
    file = tmp_path / "report.json"
    shown = lab_pqtap("doctor", "--testbed", rack.file(), "--report", file, "--format", "json").stdout
    report = json.loads(text := file.read_text())
    assert [row["check"] for row in report["findings"]] == [row["check"] for row in json.loads(shown)]
    assert "driver: veth" in report["hosts"]["timestamper"]["interfaces"][1]["driver"]
    assert report["run"]["capture"]["packets"] > 0
    assert report["run"]["hosts"]["server"]["sysctls"]["tcp_sack"] == "1"
    assert not re.findall(rf"vault|\S@|10\.0\.0\.|192\.168\.|(?:\w\w:){{5}}|{rack.folder.name}", text)
