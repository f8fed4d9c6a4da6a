"""Takes secrets and paths out of stored values, and for an anonymous bundle names too.

It walks through all of a value, so a field that it does not know is scrubbed like any text.
"""

import getpass
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pqtap.artifact.paths import Paths
from pqtap.artifact.pseudonyms import Pseudonyms
from pqtap_embedded.device import BOARD
from pqtap_eval.report.presets import presets
from pqtap_importing import dataset
from pqtap_model.declared import NAMING
from pqtap_model.errors import PqtapError
from pqtap_model.factors import FACTORS
from pqtap_model.parsers import GENERATED
from pqtap_model.paths import cache_dir
from pqtap_model.text import without_secrets
from pqtap_testbed import lab, stacks, testbeds
from pqtap_testbed.peers import files

_OF_THE_USER = {"stack", "certificates", "client_peer", "server_peer", "provider"}
_CHOSEN = (FACTORS.keys() - _OF_THE_USER) | {"algorithm", "group_name"}
_FIXED = _CHOSEN | {
    *("id", "group", "supersedes", "campaign_anchor", "replaces", "files", "client_random", "expectation"),
    *("kind", "role", "side", "status", "result", "stamps", "backend", "emulator", "negotiation"),
    *("limited_by", "implementations"),
    *("operation", "build", "scope", "profile_scope", "overlap", "cpu", "cpu_flags", "driver", "traits"),
    *("x", "y", "panels", "marks", "relative", "order", "width"),
}
"""The keys whose values pqtap takes from a list of its own, or computes."""
_SENTENCES = {
    *("failure", "reason", "invalid_reason", "failed_attempts", "warnings", "remark", "notes", "changes"),
    *("unsupported", "label", "description", "title", "caption", "config"),
}
_MAY_HOLD_KEYS = {
    *("failure", "reason", "invalid_reason", "failed_attempts", "warnings"),
    *("command", "config", "environment", "version", "expect"),
}
_OF_ALGORITHMS = {*NAMING, "algorithm", "group_name", "expectation", "implementations"}
_KEYED_BY_TEXT = {"versions", "conditions", "names", "algorithms", "implementations", *NAMING, *_OF_THE_USER}
_OF_A_PROVIDER = re.compile(r"(?:(?=/).*/|provider's (?!lib(?:oqs|gcc_s|stdc\+\+)\.))([^/]+)")
"""Its own file, or a library that it loads and that is not everyone's. Runs name their code by these."""
_OF_TESTBEDS = ("testbed", "testbed's name")
_OF_HOSTS = ("hostname", "host", "address")
_PASSWORD = re.compile(
    r"""postgres(?:ql)?://\S+ | (?<=://)[^\s/@:]+:[^\s/@]+(?=@)
    | (?P<name>(?:password|passwd|passphrase|secret|token|api_?key)\w*=|\bpass:)(?!\{\{)\S+""",
    re.VERBOSE | re.IGNORECASE,
)
_WITH_HOST = re.compile(r"(.+)(?:@[0-9a-f]{12}|:\d+)")
"""A chain of certificates, or a server that is running."""
_HOME = re.compile(r"/(?:home|Users)/([^/\s'\"`:]+)/")
_TELL_NOTHING = (
    "unknown",
    "root",
    "localhost",
    "server.test",
    "client.test",
    dataset.TESTBED,
    f"qemu-{BOARD}",
)
_WORDS = "client server timestamper root pqtap user host name testbed campaign label rtt loss rate kernel"


class Scrubber:
    """It must `learn` from all values before it scrubs any."""

    def __init__(self, results: Path, *, anonymous: bool, hidden: Iterable[str] = ()) -> None:
        self._paths = Paths([Path.home(), Path.cwd(), results, cache_dir()], numbered=anonymous)
        self.pseudonyms = Pseudonyms(_TELL_NOTHING) if anonymous else None
        self._providers: dict[str, str] = {}
        """Their files' names, by `_letters`."""
        self.text = lru_cache(1 << 16)(self._text)
        if names := self.pseudonyms:
            for word in (_WORDS, *FACTORS, *GENERATED, *stacks.names(), *files.built_in(), *presets()):
                names.learn_words(word)
            names.learn("host", socket.gethostname())
            with suppress(KeyError, OSError):
                names.learn("user", getpass.getuser())
            for word in hidden:
                names.learn("name", word.strip())

    def learn(self, value: Any, key: str = "", *, is_needed: bool = False) -> None:
        """With `is_needed`, its paths tell configurations apart, or name what a new run would need."""
        for its_key, text in _texts(value, key):
            if is_needed:
                self._paths.need(text, is_path=its_key in (*_OF_THE_USER, "folder", "carried", "ca"))
            if self.pseudonyms:
                _learn_names(self.pseudonyms, its_key, text)
                if its_key in ("provider", "versions") and (found := _OF_A_PROVIDER.fullmatch(text)):
                    self.pseudonyms.learn("name", name := found[1])
                    self._providers[_letters(name)] = name

    def learn_lab(self, file: Path) -> None:
        """ssh's messages call hosts and users as the testbed file does, if that is still there."""
        with suppress(PqtapError):
            if (names := self.pseudonyms) and not testbeds.is_local(file):
                for host in lab.read_testbed(file).hosts.values():
                    user, _, name = host.ssh.removeprefix("ssh://").rpartition("@")
                    names.learn("user", user)
                    names.learn("host", re.sub(r"(?<!:):\d+$", "", name))

    def scrubbed(self, value: Any, key: str = "") -> Any:
        """A value of JSON or TOML, whose key says what its texts are."""
        return _mapped(value, key, self.text)

    def _text(self, key: str, text: str) -> str:
        is_sentence = key in _SENTENCES
        text = self._paths.removed(text, is_sentence=is_sentence)
        if key in _FIXED:
            return self.pseudonyms.of_algorithms(text) if self.pseudonyms and key in _OF_ALGORITHMS else text
        text = _PASSWORD.sub(lambda found: f"{found['name'] or ''}[withheld]", text)
        if key in _MAY_HOLD_KEYS or "PRIVATE KEY" in text:
            text = without_secrets(text)
        if not (names := self.pseudonyms):
            return text
        if key in ("digest", "credentials"):
            return names.of_hash(text)
        if key == "library" and (provider := self._providers.get(_letters(text))):
            return names.of(provider)
        if key.endswith((*_OF_TESTBEDS, *_OF_HOSTS, "server_name")):
            return names.of(text)
        return names.within(text, is_sentence=is_sentence or key in _MAY_HOLD_KEYS)


def is_fixed(column: str) -> bool:
    """Whether a table's column needs no look."""
    return column in _FIXED and column not in _OF_ALGORITHMS


def _learn_names(names: Pseudonyms, key: str, text: str) -> None:
    if key in _CHOSEN:
        names.learn_words(text)
    elif key in _OF_TESTBEDS:
        names.learn("testbed", text)
    elif key.endswith(_OF_HOSTS):
        names.learn("host", text)
    elif key == "server_name":
        names.learn_server_name(text)
    elif key in ("client", "server", "senders"):
        names.learn_address(text)
    elif key in _OF_THE_USER and key != "stack" and (found := _WITH_HOST.fullmatch(text)):
        names.learn("host", found[1])
    for user in _HOME.findall(text):
        names.learn("user", user)


def _letters(library: str) -> str:
    """A profile calls a library by its file's name, without the version and the suffix."""
    return re.sub(r"\.so.*|[^A-Za-z]", "", library)


def _mapped(value: Any, key: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, str):
        return change(key, value)
    if isinstance(value, list):
        return [_mapped(item, key, change) for item in value]
    if not isinstance(value, dict) or key == "files":
        return value
    found: dict[str, Any] = {}
    for name, item in value.items():
        new = change(key, name) if key in _KEYED_BY_TEXT or "/" in name else name
        its_key = {"names": "caption", "expectation": key}.get(key) or name
        # Two keys that became one would lose a value.
        found[new if new not in found else f"{new} {len(found)}"] = _mapped(item, its_key, change)
    return found


def _texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    found: list[tuple[str, str]] = []

    def note(key: str, text: str) -> str:
        found.append((key, text))
        return text

    _mapped(value, key, note)
    return iter(found)
