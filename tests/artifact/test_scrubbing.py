"""No bundle has a secret or a path, and an anonymous one has no name."""

import shutil
from ipaddress import ip_address
from pathlib import Path

import pytest

from pqtap.artifact.scrubbing import Scrubber
from pqtap_campaign.again import Lacking, again
from pqtap_campaign.store import Campaign
from pqtap_model import exclusions, trust
from pqtap_model.outcomes import Observed
from pqtap_testbed.peers.running import RunningServer
from pqtap_testbed.planning.request import make_plan
from tests.artifact.conftest import asked, write_night
from tests.db.folders import complete, failed, run_id, write_run
from tests.support import pki
from tests.support.marks import sampled
from tests.support.unpacking import holding, unpacked

STORED = Path(__file__).parents[1] / "stored"
PEER = """name = "mine"
role = "server"
command = ["./serve", "{{ port }}", "{{ chain }}", "--log=/home/zelda/logs/x.log", "--password=hunter2"]
environment = ["API_TOKEN=hunter3", "LOG=postgresql://zelda:hunter4@db/logs"]
"""


def scrubbed(value, key="", *, anonymous=True, needed=(), **known):
    scrubber = Scrubber(Path("/data/my results"), anonymous=anonymous)
    scrubber.learn([known, value])
    scrubber.learn([{"stack": path} for path in needed], is_needed=True)
    return scrubber.scrubbed(value, key)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("no file /home/zelda/a/key.pem.", "no file .../key.pem."),
        ("(`cc -I/opt/x/include '/data/my results/x/y.c'`)", "(`cc -I... '.../y.c'`)"),
        ("PATH=/a/b:/c/d file:///e/f ~/g/h", "PATH=...:... file://... ..."),
        ("/one/ssl and /two/ssl, /o p/t", "not-bundled/ssl and not-bundled/ssl-2, not-bundled/t"),
        *(
            (text, text)
            for text in ("sig/sig/sig 5 Mbit/s", "https://a.test/b/c", "{{ folder }}/a/b", "a / b")
        ),
        *((text, text) for text in ("/dev/null /proc/net/snmp /usr/sbin/nginx", "GET /index.html")),
    ],
)
def test_paths_go_and_what_only_looks_like_one_stays(text, wanted):
    assert scrubbed(text, "warnings", anonymous=False, needed=["/one/ssl", "/two/ssl", "/o p/t"]) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("night@rack-4, RACK_4, rack-42", "night@testbed-1, testbed-1, rack-42"),
        ("6.8-hyrule on hyrule.cs.uni.edu", "6.8-host-1 on host-2"),
        ("nas.uni.edu, bob@gmail.com", "server-1.example, mail-1"),
        ("to 131.159.1.2:22, [2a01:4f8::1]:443.", "to 240.0.0.1:22, [2001:db8::2]:443."),
        ("enx0a1b2c3d4e5f is 0a:1b:2c:3d:4e:5f", "enxmac-1 is mac-2"),
        *((text, text) for text in ("10.0.0.2:4433 server.test libssl.so", "at 12:30:45, 3.5.9, ring::aead")),
    ],
)
def test_names_and_addresses_are_replaced(text, wanted):
    assert scrubbed(text, "failure", testbed="rack-4", hostname="hyrule.cs.uni.edu") == wanted


def test_a_host_that_is_called_like_a_value_changes_no_value():
    factors = {"auth": "server", "sig": "rsa:2048", "certificates": "web", "link": "lte"}
    kept = {"factors": factors, "a": "link=lte,sig=rsa:2048", "versions": {"openresty": "1.25.3.1"}}
    hosts = {role: {"hostname": name} for role, name in zip("abc", ("lte", "rsa", "server"), strict=True)}
    found = scrubbed({**kept, "testbed": "web", "b": "testbed=web", "hosts": hosts})
    assert found == kept | {"testbed": "testbed-1", "b": "testbed=testbed-1", "hosts": found["hosts"]}
    names = {host["hostname"] for host in found["hosts"].values()}
    assert (len(names), {name.partition("-")[0] for name in names}) == (3, {"host"})


def test_the_libraries_of_a_provider_are_not_named_unless_they_are_everyones():
    versions = {"provider's libzelda.so.1": "a", "provider's liboqs.so.8": "b"}
    assert [*scrubbed({"versions": versions})["versions"]] == ["provider's name-1", "provider's liboqs.so.8"]
    assert scrubbed(["libzelda", "liboqs"], "library", versions=versions) == ["name-1", "liboqs"]


def test_a_profile_does_not_name_the_providers_file():
    libraries = scrubbed(["zelda_kem", "libcrypto", "libc"], "library", provider="/x/zelda kem-1.2.so")
    assert libraries == ["name-1", "libcrypto", "libc"]


@pytest.fixture(scope="module")
def author(module_pqtap):
    """With secrets, paths and names wherever a results folder can have them."""
    results, home = module_pqtap.results, module_pqtap.results.parent
    key = (pki.make(home / "chain") / "key.pem").read_text()
    (home / "serve").touch()
    (home / "mine.toml").write_text(PEER)
    (home / "lab.toml").write_text(
        (STORED / "format-1/testbed.toml").read_text().replace('"node1"', '"ganon@castle"')
    )
    (home / "e.toml").write_text(f'# By Impa, in {home}\ncertificates = "chain"\nserver_peer = "mine.toml"')
    request = {"name": "zelda-night", "notify": "mail boss", "testbed_file": home / "lab.toml"}
    campaign = Campaign.create(results, make_plan([str(home / "e.toml")], {}, **request))
    campaign.log.write_text("postgresql://zelda:hunter5@db/pqtap")

    facts = {"hostname": "hyrule.uni.edu", "cpu": "EPYC", "libssl": "/home/zelda/.cache/pqtap/x/libssl.so.3"}
    own = {"testbed": "rack-4", "campaign_created_at": campaign.plan.created_at}
    own["factors"] = {"certificates": campaign.plan.entries[0].configuration.certificates}
    for kernel in ("6.8-hyrule", "6.8-rack-4"):
        write_night(results, "zelda-night", hosts={"server": facts | {"kernel": kernel}}, **own)
    for prefix in ("/opt/a/openssl", "/opt/b/openssl"):
        write_night(results, "stacks", testbed="rack-5", factors={"stack": prefix})
    rows = [
        complete(1, client="131.159.7.7:5000", server="[2a01:4f8::1]:443", server_name="wiki.uni.edu")
    ] * 3
    rows.append(failed("alert", failure=f"cannot use /home/zelda/k.pem: {key}"))
    write_run(results, rows, campaign="office", label="only *.uni.edu", imported_from="/srv/my dumps/x.pcap")
    lost = write_run(
        results, [1], campaign="stacks", testbed="rack-5", failed_attempts=["ssh ganon@castle: no route"]
    )
    exclusions.write(results, exclusions.Exclusion(reason="Zelda's Triforce job ran", run=run_id(lost)))
    (home / "paper.toml").write_text(
        '[names]\n"testbed=rack-5" = "the small one"\n[[show]]\nname = "configurations"\n'
        '[[show]]\nname = "plot"\nwhere = { testbed = "rack-5", stack = "/opt/b/openssl" }\n'
    )
    secrets = [key.splitlines()[1][:20], "PRIVATE KEY", "hunter", "postgresql:", "mail boss"]
    return home, [*secrets, home, home.name, "/home/", "/opt/", "/srv/", "my dumps", ".cache"]


POOLS = "select array_agg(run::text || valid order by run) as runs from runs group by pool order by 1"


@pytest.mark.parametrize("is_anonymous", [sampled(False), True])
def test_a_bundle_tells_nothing_and_has_the_same_results(author, module_pqtap, tmp_path, is_anonymous):
    (home, private), pqtap, out = author, module_pqtap, tmp_path / "artifact"
    names = [
        "zelda",
        "hyrule",
        "uni.edu",
        "rack-4",
        "rack_5",
        "rack-5",
        "ganon",
        "castle",
        "impa",
        "triforce",
    ]
    names += [
        "131.159",
        "2a01:4f8",
        Campaign.open(pqtap.results, "zelda-night").plan.entries[0].own_chain.host,
    ]
    options = ["--anonymous", "--hide", "Triforce"] * is_anonymous
    said = pqtap("bundle", "--file", home / "paper.toml", *options, "--out", out).stderr

    parts = unpacked(out)
    assert {word for _, word in holding(parts, *private, *names)} == set(() if is_anonymous else names)
    assert holding(parts, "the small one")
    assert ("addresses and server names" in said) != is_anonymous
    assert "a reviewer needs your not-bundled/" in said
    assert asked(out, POOLS) == pqtap.sql(POOLS)
    done = pqtap("verify", out, "--rerun", "--trust", status=2)
    assert "are identical" in done.stdout
    assert "It needs not-bundled/" in done.stderr
    assert "Nothing in this bundle can be measured" in done.stderr


@pytest.mark.heavy
@pytest.mark.sample
def test_a_running_server_is_hidden_keeps_its_pools_and_is_not_visited(pqtap, tmp_path, monkeypatch):
    monkeypatch.setattr(RunningServer, "look_up", lambda _: {4: ip_address("192.0.2.7")})
    plan = make_plan([], {"server_peer": "www.uni.edu:443", "kem": "X25519"}, name="site")
    campaign = Campaign.create(pqtap.results, plan)
    for digit in "ab":  # It was renewed.
        chain = f"shop.other.org@{digit * 12}"
        seen = Observed(address="192.0.2.7:443", host="www.uni.edu", certificates=[chain])
        own = {"campaign": "site", "campaign_created_at": plan.created_at, "factors": plan.entries[0].factors}
        write_run(pqtap.results, [complete(1, server="192.0.2.7:443")], running=seen, **own)
    (file := tmp_path / "r.toml").write_text('show = {name = "configurations"}')
    pqtap("bundle", "--anonymous", "--file", file, "--out", out := tmp_path / "artifact")
    assert holding(unpacked(out), "uni.edu", "other.org", "192.0.2", "@aaaaaaaaaaaa") == []
    assert len(asked(out, "select distinct pool from runs")) == 2
    with pytest.raises(Lacking, match="a running server's real address"):
        again(Campaign.at(out / "results/campaigns/site"), {})

    monkeypatch.setattr(RunningServer, "look_up", lambda _: {4: ip_address("192.0.2.8")})
    copy = Campaign.at(shutil.copytree(campaign.folder, tmp_path / "copy", copy_function=shutil.copy))
    monkeypatch.setattr(trust, "was_made_at", lambda *_, **__: False)  # The copy is made within two seconds.
    addresses = [str(again(each, {}).plan.entries[0].running.ip) for each in (campaign, copy)]
    assert addresses == ["192.0.2.8", "192.0.2.7"]  # Only one's own is looked up anew.
