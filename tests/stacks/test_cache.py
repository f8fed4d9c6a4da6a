import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqtap_builds.cache import build_once, is_built, run_step
from pqtap_model.errors import PqtapError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PQTAP_CACHE", str(tmp_path))


def test_concurrent_callers_share_one_build():
    builds = []

    def build(folder):
        time.sleep(0.1)
        builds.append(folder)

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: build_once("thing", "1", build), range(4)))
    assert builds == list(folders)


def test_an_interrupted_build_starts_again_from_nothing():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_once("thing", "1", interrupted)
    assert not is_built("thing", "1")
    assert not (build_once("thing", "1", lambda _: None) / "half").exists()


def test_a_failed_step_shows_its_last_words():
    with pytest.raises(PqtapError, match="no such header"):
        run_step(["sh", "-c", "echo no such $0 >&2; exit 1", "header"])
