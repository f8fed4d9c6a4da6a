import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from pqtap_builds import commit

ROOT = Path(__file__).parents[2]
MIX = """
sig = "ed25519"
rounds = 1
seconds = 0.02
min_handshakes = 5
matrix = [{ label = "today", kem = "X25519" }, { label = "hybrid", kem = "X25519MLKEM768" }]
[mix]
link = { none = 70, "delay 10ms" = 30 }
"""


@pytest.mark.heavy
@pytest.mark.sample
def test_the_wheel_measures_explains_and_bundles_without_the_checkout(pqtap, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("pqtap-*-linux_*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name]
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)

    def installed(*arguments):
        environment = pqtap.env | {"PYTHONPATH": str(tmp_path / "site")}
        result = subprocess.run(
            [sys.executable, *arguments],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert installed("-c", "from pqtap_model import paths; print(paths.wire_binary())").startswith(
        str(tmp_path)
    )
    assert "mldsa65" in installed("-m", "pqtap", "run", "quick", "--rounds", "1", "--seconds", "0.05")
    assert {run["pqtap_commit"] for run in pqtap.manifests()} == {commit.of_checkout(ROOT)}
    installed("-m", "pqtap", "report")
    assert (pqtap.results / "report/index.html").stat().st_size > 10_000

    def rows(*arguments):
        return json.loads(installed("-m", "pqtap", *arguments, "--format", "json"))

    (tmp_path / "mix.toml").write_text(MIX)
    assert "over the whole mix" in installed("-m", "pqtap", "run", "mix.toml", "--name", "mix")
    for extra in (0, 100):
        night = ("--series", "nightly", "--name", f"night-{extra}", f"--set=extra_bytes={extra}")
        rows("run", *night, "--sig", "ed25519", "--rounds", "1", "--seconds", "0.02")
    assert ("server_tls_bytes", "night-100", "regression") in [
        (row["measure"], row["since"], row["verdict"]) for row in rows("history", "nightly")
    ]
    causes = {row["cause"]: row["ms"] for row in rows("explain", "mix", "kem=X25519,link=delay 10ms")}
    assert causes["travel"] >= 10
    installed("-m", "pqtap", "bundle", "night-100", "--out", "artifact")
    assert "files are identical" in installed("-m", "pqtap", "verify", "artifact")
