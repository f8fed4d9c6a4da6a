"""Browsers against a server that is running already, in the testbed's namespaces."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pqtap_model.factors import Configuration
from tests.peers.test_browsers import QUICK, each_browser
from tests.support import pki
from tests.support.cli import PROGRAM

pytestmark = pytest.mark.heavy

SITE = Path(__file__).with_name("site_server.py")


@pytest.fixture
def visit(testbed, pqtap, tmp_path):
    """Starts a site on port 443, lets a browser visit it twice, and gives the run's manifest."""
    folder, address = pki.make(tmp_path / "site", [pki.P256] * 3), testbed.server.address

    def make(browser, habit, keys='ca = "site/ca.pem"', within=()):
        (file := tmp_path / "site.toml").write_text(
            f'address = "{address}"\nport = 443\nhost = "shop.example"\n{keys}'
        )
        with ExitStack() as stack:
            stack.enter_context(testbed.network(Configuration(), 0, 300))
            command = [sys.executable, SITE, address, "443", folder, habit]
            stack.enter_context(
                testbed.server.node.start("site", command, timeout=300, signal="TERM")
            ).expect("ready")
            run = [*within, str(PROGRAM), "run", "--client", browser, "--server", str(file), *QUICK]
            done = subprocess.run(
                testbed.client.node.argv(run), env=pqtap.env, capture_output=True, text=True, check=False
            )
        assert done.returncode == 0, done.stderr
        (manifest,) = pqtap.manifests()
        return manifest

    return make


def outcomes(manifest):
    """Without the first visit, which is warm-up."""
    return [(each["outcome"], each["handshakes"]) for each in manifest["running"]["outcomes"]]


@pytest.mark.parametrize("habit", ["has_parts", "redirects", "wants_a_password"])
@each_browser
def test_it_makes_one_connection_whatever_the_site_answers(visit, browser, habit):
    manifest = visit(browser, habit)
    assert (manifest["invalid_reason"], outcomes(manifest)) == (None, [("fell back", 1)])
    assert (manifest["factors"]["compression"], browser in manifest["versions"]) == (None, True)


@pytest.mark.parametrize(("browser", "connections"), [("chromium", 2), ("firefox", 1)])
def test_a_reset_is_a_refusal_although_chromium_tries_twice(visit, browser, connections):
    assert outcomes(visit(browser, "resets")) == [("refused", connections)]


@each_browser
def test_it_is_given_the_systems_roots(visit, pqtap, tmp_path, browser):
    pki.join(tmp_path, "roots.pem", "/etc/ssl/certs/ca-certificates.crt", "site/ca.pem")
    pqtap.env["SSL_CERT_FILE"] = str(tmp_path / "roots.pem")
    assert outcomes(visit(browser, "has_parts", keys="")) == [("fell back", 1)]


@each_browser
def test_an_ordinary_user_gets_the_browsers_own_times(visit, browser):
    manifest = visit(
        browser, "has_parts", within=["unshare", "--user", "--map-user=54321", "--map-group=54321"]
    )
    assert (manifest["invalid_reason"], manifest["capture"], outcomes(manifest)) == (
        None,
        None,
        [("fell back", 1)],
    )
    assert not any("sandbox" in warning for warning in manifest["warnings"])


def test_without_user_namespaces_chromium_says_that_it_had_no_sandbox(visit):
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --inh-caps=-all "$@"'
    user = ["unshare", "--user", "--map-user=1", "--map-group=1", "--keep-caps", "sh", "-c", forbid, "sh"]
    manifest = visit("chromium", "has_parts", within=user)
    assert outcomes(manifest) == [("fell back", 1)]
    assert any("chromium ran without its sandbox" in warning for warning in manifest["warnings"])
