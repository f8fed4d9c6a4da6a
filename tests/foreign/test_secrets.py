"""What pqtap stores and prints has no secret, and no escape code."""

import base64
import os
import pty
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pqtap_db
from pqtap_model.errors import PqtapError
from pqtap_model.text import without_secrets
from tests.db.folders import write_run
from tests.foreign.hostile import ESCAPE
from tests.peers.conftest import SCRIPTED, peer_file, run, testbed  # noqa: F401
from tests.support import pki
from tests.support.processes import started_by, wait_for


@pytest.fixture(scope="module", params=[("RSA",), ("ED25519",), ("ML-DSA-44",)], ids=str)
def key(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("key") / "key.pem"
    pki.openssl("genpkey", "-algorithm", *request.param, "-out", file)
    return file


def longest_piece(secret, text):
    secret = "".join(line for line in secret.splitlines() if "-----" not in line)
    return max(
        size for size in range(30) if any(text[at : at + size] in secret for at in range(len(text) - size))
    )


def test_a_key_is_withheld_however_it_is_printed(key):
    pem, der = key.read_text(), pki.openssl("pkey", "-in", key, "-outform", "DER")
    numbers = pki.openssl("pkey", "-in", key, "-text", "-noout").decode()
    for printed in (
        *(pem, repr(pem), pem.replace("\n", " "), pem[: len(pem) // 2], pem.partition("\n")[2]),
        *(base64.b64encode(der).decode(), der.hex(), der.hex(" ")),
        *(base64.urlsafe_b64encode(der).decode(), str(list(der))[1:-1], " ".join(map(str, der))),
        "".join(line for line in numbers.splitlines(keepends=True) if line.startswith(" ")),
    ):
        said = without_secrets(f"bad key: {printed}")
        assert said.startswith("bad key: ")
        assert longest_piece(printed, said) <= 5, said


def test_so_is_a_dump(key):
    dump = pki.openssl("asn1parse", "-in", key, "-dump").decode()
    assert not re.search(r"([0-9a-f]{2}[ -]){8}", without_secrets(dump))


def test_so_are_raw_bytes():
    for seed in range(100):
        said = without_secrets(f"bad key: {random.Random(seed).randbytes(32).decode(errors='replace')}")
        assert said.startswith("bad key: ")
        assert len(said) <= len("bad key: [withheld]") + 6


@pytest.mark.parametrize(
    "message",
    [
        'nginx: [emerg] unknown directive "x" in /tmp/pqtap-peer-0123456789abcdef0123456789abcdef/config:3',
        "40B7E1F3A27F0000:error:0A000086:SSL routines:tls_post_process_server_certificate:verify failed",
        "RTNETLINK answers: File exists for 02:00:00:00:00:01 and fd00:10:20:30:40:50:60:70",
        "there is no program /home/Alice/projects/quictls/build/install/bin/server",
        "at org/bouncycastle/jsse/provider/ProvTlsServer/getCredentials, SSL_R_TLSV1_ALERT_UNKNOWN_CA",
        "built from 3b1286ab3b1286ab3b1286ab3b1286ab3b1286ab",
    ],
)
def test_an_ordinary_message_stays_whole(message):
    assert without_secrets(message) == message


def test_a_failing_servers_key_is_in_no_error(run, peer_file, tmp_path):  # noqa: F811
    chain = pki.make(tmp_path / "chain")
    words = [f"{{{{ {name} }}}}" for name in ("address", "port", "chain", "key", "page_bytes")]
    file = peer_file(command=[sys.executable, str(SCRIPTED), "leaking", *words])
    with pytest.raises(PqtapError) as error:
        run(server_peer=file, certificates=str(chain))
    assert str(error.value).endswith("\n\\x1b[2Jgiving up")
    assert "[withheld]" in str(error.value)
    assert longest_piece((chain / "key.pem").read_text(), str(error.value)) <= 5


def test_a_failing_clients_key_is_in_no_row(run, peer_file, tmp_path):  # noqa: F811
    script = 'test {{ mutual }} = True && tr -d "\\n" < {{ key }}; exit 1'
    file = peer_file(role="client", command=["sh", "-c", script, "{{ address }}", "{{ port }}"])
    made = run(False, client_peer=file, auth="mutual", sig="ed25519")
    assert {row["failure"] for row in made.rows} == {"client: mine ended (exit status: 1): [withheld]"}


def test_quics_key_log_is_in_no_results_folder_and_does_not_outlive_kill_9(pqtap):
    def key_log():
        commands = (words for words in started_by(pqtap).values() if "--keylog" in words)
        files = (Path(words[words.index("--keylog") + 1]) for words in commands)
        return next((file for file in files if file.exists() and file.stat().st_size > 10_000), None)

    with pqtap.start("run", "--set", "transport=quic", "--sig", "ed25519", "--seconds", 20) as program:
        try:
            file = wait_for(key_log)
            assert file.parent.stat().st_mode & 0o077 == 0
        finally:
            program.kill()
    assert not file.is_relative_to(pqtap.results)
    wait_for(lambda: not file.parent.exists(), 30)


@pytest.mark.parametrize(
    "password", ["hunt/er2", "1234/5678", "hunt@er2", "hu@nt/er2", "hunt/er?2", "hunt er2"]
)
@pytest.mark.parametrize("form", ["postgresql://alice:{}@%2Fnowhere/db", "host=/nowhere password={}"])
def test_no_part_of_a_password_is_echoed(tmp_path, form, password):
    with pytest.raises(PqtapError) as error, pqtap_db.connect(tmp_path, form.format(password)):
        pass
    assert not [part for part in ("hunt", "er2", "1234", "5678") if part in str(error.value)]


def test_a_terminal_gets_no_escape_code_in_any_format_and_a_pipe_gets_the_data(pqtap):
    write_run(pqtap.results, [1], label=ESCAPE)
    query = ("sql", "select label from latency", "--format", "csv")
    ours, theirs = pty.openpty()
    with pqtap.start(*query, stdout=theirs):
        os.close(theirs)
        shown = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout
    os.close(ours)
    assert shown == b"label\r\n\\x1b]0;owned\\x07\r\n"
    assert pqtap(*query).stdout == f"label\n{ESCAPE}\n"
    (file := pqtap.results / "report.toml").write_text('show = {name = "plot"}\n[names]\n"\\u001b[2J" = "x"')
    assert r"keys of [names]: \x1b[2" in pqtap("report", "--file", file).stderr
