"""pqtap in a user's shell and locale."""

import pytest


@pytest.mark.parametrize("group", [(), ("campaign",), ("db",)])
def test_the_list_of_commands_cuts_no_sentence_short(pqtap, group):
    lines = pqtap(*group, "--help").stdout.partition("Commands:")[2].splitlines()
    assert len(lines) > 5
    assert [line for line in lines if line.endswith("...")] == []


def test_the_shell_completes_commands_options_and_names(pqtap):
    def complete(*words):
        line = {"COMP_WORDS": " ".join(("pqtap", *words)), "COMP_CWORD": str(len(words))}
        return pqtap(env=pqtap.env | line | {"_PQTAP_COMPLETE": "complete_bash"}).stdout.split()

    assert complete("re") == ["report", "resume"]
    assert complete("run", "--dr") == ["--dry-run"]
    assert complete("run", "qu") == ["quic", "quick"]
    assert complete("run", "--kem", "X25519,MLKEM7") == ["X25519,MLKEM768"]


def test_a_table_prints_in_a_locale_that_cannot_spell_its_rule(pqtap):
    assert "─" in pqtap("experiments", env=pqtap.env | {"PYTHONIOENCODING": "latin-1"}).stdout
