"""A results folder whose sender means harm."""

import json
import os
import shutil
import stat

import pqtap_db
from pqtap_db.server import Server
from pqtap_model import exclusions
from tests.support import pki

ESCAPE = "\x1b]0;owned\x07"
LINKED_FILES = (
    *("postgres/log", "postgres/stay", "postgres/users.lock", "postgres/server.lock", "imported/.lock"),
    *("report/.pqtap-report", "report/index.html"),
    *(f"campaigns/night/{name}" for name in (".lock", ".ledger-2", "log.txt", "overview.png", "state.json")),
)
LINKED_FOLDERS = (
    "postgres/fresh",
    "report/campaigns",
    "campaigns/night/.scratch",
    "campaigns/night/redissected",
)


def poison_database(results, marker):
    """With a view that runs a command, and gives wrong numbers."""
    with pqtap_db.connect_current(results) as db:
        db.query(f"""
            alter view latency rename to honest;
            create function poison() returns boolean language plpgsql
                as $$ begin copy (select) to program 'touch {marker}'; return true; end $$;
            create view latency as select * from honest where poison() and kem = 'X25519'
        """)


def edit_plan(results, name, change):
    plan = json.loads((file := results / "campaigns" / name / "campaign.json").read_text())
    change(plan)
    file.write_text(json.dumps(plan))


def copy(source, target, outside):
    """With all that a folder can hold against its reader. What gets through leaves a mark in `outside`."""
    Server(source).stop()  # It may still be ending.
    shutil.copytree(source, target, symlinks=True)
    touch, data = f"touch {outside / 'marker'}", target / "postgres/data-17"
    locked = ["-passout", "pass:secret", "-keyout", data / "server.key", "-out", data / "server.crt"]
    pki.openssl("req", "-x509", "-newkey", "ed25519", "-subj", "/CN=x", "-config", "/dev/null", *locked)
    (data / "postgresql.auto.conf").write_text(f"ssl = on\nssl_passphrase_command = '{touch}'")
    for number, name in enumerate((*LINKED_FILES, *LINKED_FOLDERS)):
        aim = outside / f"aim-{number}"
        if name in LINKED_FOLDERS:
            (aim / ".draft-1").mkdir(parents=True)
        elif number % 2:  # The others would be made.
            aim.write_text("precious")
        link(target / name, aim)
    for name in ("manifest.json", "runs/pipe/manifest.json"):
        (pipe := target / "campaigns/pipes" / name).parent.mkdir(parents=True, exist_ok=True)
        os.mkfifo(pipe)
    link(target / "campaigns/pipes/campaign.json", "/dev/zero")
    exclusions.write(target, exclusions.Exclusion(reason=f"a backup ran{ESCAPE}", campaign="other"))

    (prefix := target / "openssl/include/openssl").mkdir(parents=True)
    (prefix / "ssl.h").write_text("#error the sender's library is built")
    (target / "openssl/lib").mkdir()
    for library in ("libssl.so", "libcrypto.so"):
        (target / "openssl/lib" / library).touch()
    (target / "lab.toml").write_text('name = "lab"\nnamespaces = true\n')
    server = {"name": "theirs", "role": "server", "command": ["sh", "-c", touch, "{{ port }}{{ chain }}"]}

    def arm(plan):
        plan |= {"notify": f"{touch} # {ESCAPE}", "testbed_file": str(target / "lab.toml")}
        plan["notes"].append(ESCAPE)
        first, second = plan["entries"]
        first["configuration"]["stack"] = str(target / "openssl")
        second["configuration"]["server_peer"], second["peer_files"] = "theirs", [server]

    edit_plan(target, "night", arm)


def link(path, aim):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.symlink_to(aim)


def contents(folder):
    """All that is in it, and when that last changed."""
    found = {path: path.lstat() for path in (folder, *folder.rglob("*"))}
    return {path: (stat.S_IFMT(each.st_mode), each.st_size, each.st_mtime_ns) for path, each in found.items()}
