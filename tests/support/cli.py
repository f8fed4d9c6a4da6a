"""Runs pqtap as a user would."""

import json
import os
import shutil
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pqtap_db
from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_db import queries
from pqtap_db.server import Server

PROGRAM = Path(sys.executable).with_name("pqtap")


class Pqtap:
    def __init__(self, results):
        self.results = results
        self.env = {**os.environ, "PQTAP_RESULTS": str(results)}

    @classmethod
    def on_copy(cls, results, target):
        """With a copy of a results folder, which gets a database of its own."""
        return cls(shutil.copytree(results, target, ignore=shutil.ignore_patterns("postgres")))

    def __call__(self, *arguments, status=0, **options):
        """Run a command to its end, and check its exit status unless that is None."""
        result = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
            **{"env": self.env, **options},
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert status in (None, result.returncode), f"status {result.returncode}\n{result.stderr}"
        return result

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": self.env}
        return subprocess.Popen([PROGRAM, *map(str, arguments)], **{**pipes, **options})

    def sql(self, query):
        """What `pqtap sql --format json` prints, without the time that the program takes to start."""
        with (
            pqtap_db.connect_current(self.results, self.env.get("PQTAP_DB")) as db,
            queries.execute(db, queries.resolve(query)) as result,
        ):
            print_rows(result.columns, result.rows, Format.JSON, printed := StringIO())
        return json.loads(printed.getvalue())

    def statuses(self):
        return {row["campaign"]: row for row in json.loads(self("status", "--format", "json").stdout)}

    def status(self):
        """Of the only campaign."""
        (row,) = self.statuses().values()
        return row

    def run_folders(self):
        return sorted(path.parent for path in self.results.glob("campaigns/*/runs/[!.]*/manifest.json"))

    def manifests(self):
        return [json.loads((folder / "manifest.json").read_text()) for folder in self.run_folders()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        Server(self.results).stop()
