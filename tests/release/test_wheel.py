import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from pqtap_builds import commit

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
@pytest.mark.sample
def test_the_wheel_measures_and_reports_without_the_checkout(pqtap, tmp_path):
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
