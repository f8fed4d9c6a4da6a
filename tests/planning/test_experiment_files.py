import pytest

from pqtap.campaign_options import overrides
from pqtap_model.errors import UsageError
from pqtap_testbed.planning.experiment import built_in
from pqtap_testbed.planning.request import make_plan

PLAIN = 'kem = ["X25519", "MLKEM768"]\nlink = ["delay 50ms"]\nrounds = 3\n'


@pytest.fixture
def plan(tmp_path):
    def make(content, **options):
        path = tmp_path / "mine.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return make_plan([str(path)], options)

    return make


def column(plan, *factors):
    return [tuple(getattr(entry.configuration, name) for name in factors) for entry in plan.entries]


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_experiment_is_supported_whole(name):
    plan = make_plan([name], {})
    assert plan.entries
    lacking = {"interop": ["go", "caddy"], "libraries": ["go"], "servers": ["caddy"]}.get(name, [])
    assert {each.reason for each in plan.left_out} == {f"{peer} lacks mldsa65" for peer in lacking}


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        ("# für Jörg\n" + PLAIN).encode("cp1252"),
        'KEM = "x25519, ML-KEM-768"\nLink = "Delay 50 ms"\nRounds = "3"',
    ],
)
def test_files_as_people_save_them_give_the_same_plan(plan, saved):
    assert plan(saved).entries == plan(PLAIN).entries


def test_matrices_inherit_the_top_level_and_exclusions_cut_across_them(plan):
    made = plan("""
        sig = ["rsa:2048", "mldsa44"]
        [[matrix]]
        kem = ["X25519", "MLKEM512"]
        [[matrix]]
        kem = "P-256"
        sig = "ed25519"
        seconds = "500 ms"
        [[exclude]]
        kem = "x25519"
        sig = ["ML-DSA-44", "ed25519"]
    """)
    assert column(made, "kem", "sig") == [
        ("X25519", "rsa:2048"),
        ("MLKEM512", "rsa:2048"),
        ("MLKEM512", "mldsa44"),
        ("P-256", "ed25519"),
    ]
    assert [entry.settings.seconds for entry in made.entries] == [1, 1, 1, 0.5]


def test_options_override_every_matrix_and_what_is_extended(plan):
    made = plan('extends = "quick"\nsig = "ed25519"', kem=["P-256"], rounds="2")
    assert column(made, "kem", "sig") == [("P-256", "ed25519")]
    assert (made.entries[0].settings.rounds, made.entries[0].settings.seconds) == (2, 0.3)


def test_algorithms_are_selected_by_level_and_family(plan):
    made = plan('stack = "oqs-0.7.2"\nkem = { family = "HQC", level = [1, 5], hybrid = false }')
    assert column(made, "kem") == [("hqc128",), ("hqc256",)]


def test_one_stack_serves_a_whole_experiment_if_it_can(plan):
    assert column(plan('kem = ["X25519", "MLKEM768"]'), "stack") == [("openssl-3.5",)] * 2
    assert column(plan('kem = ["X25519", "saber"]'), "stack") == [("oqs-0.7.2",)] * 2


def test_a_pair_that_no_stack_has_is_unsupported_and_the_rest_runs(plan):
    made = plan('kem = ["X25519", "sikep434"]\nsig = "mayo1"')
    assert column(made, "kem") == [("X25519",)]
    assert made.unsupported == ["sikep434 mayo1: no stack has all of sikep434, mayo1"]


def test_chains_and_group_lists_imply_sig_and_kem(plan):
    made = plan('chain = "mldsa87/mldsa44"\nclient_groups = "MLKEM768:X25519"\nserver_groups = "X25519"')
    assert column(made, "kem", "sig") == [("MLKEM768", "mldsa44")]


def test_several_experiments_are_told_apart_by_label():
    labels = {entry.settings.label for entry in make_plan(["quick", "chains"], {}).entries}
    assert labels == {"quick", "chains"}


def test_the_control_is_the_first_configuration_twice_more(plan):
    entries = plan(PLAIN + "control = true").entries
    assert [entry.settings.label for entry in entries] == ["", "", "control-a", "control-b"]
    assert entries[0].configuration == entries[2].configuration == entries[3].configuration


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('kems = "X25519"', "mine.toml: There is no key 'kems'. Did you mean kem"),
        ('[[matrix]]\n[[matrix]]\nkem = "kyber"', "mine.toml: matrix 2: kem: Unknown .* Did you mean"),
        ("rounds = 0", "mine.toml: rounds: '0' is not a whole number"),
        ("seconds = [1, 2]", "mine.toml: seconds: It takes one value"),
        ("sig = []", "mine.toml: sig: It has no value"),
        ("precision = 0.01", "mine.toml: precision: .* such as 1%"),
        ("kem = X25519", "mine.toml is not TOML: .*line 1.*quotes"),
        ('kem = "X25519"\nKEM = "P-256"', "mine.toml: the key 'kem' is given twice"),
        ('kem = { family = "kiber" }', "mine.toml: kem: .* Did you mean Kyber"),
        ("[[exclude]]\nrounds = 2", "mine.toml: exclude 1: An exclusion names"),
        ('kem = "X25519"\n[[exclude]]\nkem = "X25519"', "nothing left to run"),
        ('extends = "mine.toml"', "in a circle"),
        ('sig = "ed25519"\nchain = "mldsa87/mldsa44"', "another leaf"),
        ('kem = "X448"\nclient_groups = "P-256"\nserver_groups = "P-256"', "Neither list"),
        ('mode = "hrr"\nclient_groups = "X25519:P-256"', "gives no retry"),
        ("", "mine.toml: It is empty"),
        (f"initcwnd = {list(range(1, 999))}\nmtu = {list(range(600, 9000))}", "8,383,200 configurations"),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_remedy(plan, content, message):
    with pytest.raises(UsageError, match=message):
        plan(content)


def test_a_pinned_stack_stays_beside_a_chosen_one(plan):
    made = plan('[[matrix]]\nstack = "openssl-3.5"\nkem = "X25519"\n[[matrix]]\nkem = ["X25519", "saber"]')
    assert column(made, "stack") == [("openssl-3.5",), ("oqs-0.7.2",), ("oqs-0.7.2",)]


def test_an_exclusion_goes_by_the_stack_that_was_chosen(plan):
    assert column(plan('kem = "saber"\n[[exclude]]\nstack = "openssl-3.5"'), "kem") == [("saber",)]


def test_a_matrix_that_differs_only_in_settings_needs_a_label(plan):
    with pytest.raises(UsageError, match="Give each matrix a `label`"):
        plan("[[matrix]]\nseconds = 1\n[[matrix]]\nseconds = 30")


def test_an_extending_file_overrides_a_lone_matrix_and_tuples_are_lists(plan, tmp_path):
    (tmp_path / "base.toml").write_text('[matrix]\nkem = "P-256"')
    made = plan('extends = "base.toml"\nkem = "MLKEM768"', initcwnd=(4, 5))
    assert column(made, "kem", "initcwnd") == [("MLKEM768", 4), ("MLKEM768", 5)]


@pytest.mark.parametrize(
    ("typed", "links"),
    [
        ("delay 1ms, loss 1%", ["delay 1ms, loss 1%"]),
        ("delay 1ms,delay 2ms", ["delay 1ms", "delay 2ms"]),
        ("none,delay 1ms", ["none", "delay 1ms"]),
    ],
)
def test_a_comma_separates_links_only_where_they_cannot_be_one(typed, links):
    assert overrides([f"link={typed}"], None, None, None, False) == {"link": links}
    assert overrides(None, [typed], None, None, False) == {"link": links}


def test_two_spellings_of_a_key_add_their_values():
    given = overrides(["page-bytes=1kB", "Page_Bytes=2kB"], None, None, None, False)
    assert column(make_plan([], given), "page_bytes") == [(1000,), (2000,)]
