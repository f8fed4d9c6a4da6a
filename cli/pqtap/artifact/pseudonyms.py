"""Replaces the names of testbeds, hosts and users, and addresses. What was apart stays apart."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Literal

from pqtap_campaign.again import STAND_INS
from pqtap_model import catalogue

Kind = Literal["testbed", "host", "user", "name"]
Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_KINDS: tuple[Kind, ...] = ("testbed", "host", "user", "name")
_PQTAPS_OWN = tuple(map(ipaddress.ip_network, ("10.0.0.0/24", "fd70:7174:6170::a00:0/120")))
_DOMAIN = r"(?:[\w-]+\.)+[a-z][a-z-]+(?![\w-])"
_FORMS = re.compile(
    rf"""
      (?<![\w.+-])(?P<mail>[\w.+-]+@(?P<after>{_DOMAIN}))
    | (?<=@)(?P<hash>[0-9a-f]{{12}})(?!\w)
    | (?P<mac>(?<![\w:])(?:[0-9a-f]{{2}}:){{5}}[0-9a-f]{{2}}(?!:?\w)|(?<=enx)[0-9a-f]{{12}})
    | (?<![\w-])(?P<domain>{_DOMAIN})
    | (?P<address>(?<![\w.])\d+(?:\.\d+){{3}}(?!\.?\w)
        | (?<![\w:])[0-9a-f]*(?::[0-9a-f]*){{2,}}(?:\.\d+){{0,3}})
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Pseudonyms:
    """It learns all names before it replaces any."""

    def __init__(self, kept: Iterable[str]) -> None:
        self._kept = set(kept)
        """Names that tell nothing."""
        self._kinds: dict[str, Kind] = {}
        self._seen: set[str] = set()
        """The names in captures. They may be many, and any word."""
        self._words: set[str] = set()
        self.declared: set[str] = set()
        """The names of the author's own algorithms."""
        self._addresses: dict[Address, str] = {}
        self._others: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def learn(self, kind: Kind, name: str) -> None:
        """A testbed is often called as its host, and both then get the testbed's pseudonym."""
        if not name or name in self._kept or (kind == "host" and self.learn_address(name)):
            return
        self._kinds[name] = min(kind, self._kinds.get(name, kind), key=_KINDS.index)
        if kind == "host" and "." in name and not name.startswith("www."):
            self.learn(kind, name.partition(".")[0])

    def learn_server_name(self, name: str) -> None:
        """One that a capture shows."""
        if name not in self._kept:
            self._seen.add(name.lower())

    def learn_address(self, text: str) -> bool:
        """Whether it is one, with a port or without."""
        for spelled in (text.strip("[]"), text.rpartition(":")[0].strip("[]")):
            with suppress(ValueError):
                self._address(ipaddress.ip_address(spelled))
                return True
        return False

    def learn_words(self, text: str) -> None:
        """Words that mean something in results. A host that is called so must not change them."""
        self._words.update(map(_key, [text, *re.findall(r"[^\W_]+", text)]))

    @cached_property
    def names(self) -> dict[str, str]:
        """The pseudonyms of each kind are in the order of its names, so that figures keep theirs."""
        found: dict[str, str] = {}
        for kind in _KINDS:
            own = sorted(name for name, its in self._kinds.items() if its == kind)
            found |= {name: f"{kind}-{number:0{len(str(len(own)))}}" for number, name in enumerate(own, 1)}
        return found | {name: f"algorithm{number}" for number, name in enumerate(self._of_algorithms, 1)}

    @property
    def ambiguous(self) -> list[str]:
        """The names that are replaced only where a name belongs."""
        names = (name for name in self.names if name not in self._of_algorithms)
        return [name for name in names if _key(name) in self._words or not re.search(r"\D.|.\D", name)]

    def of(self, name: str) -> str:
        """For a value that is a name and nothing else."""
        if name not in self.names and name.lower() in self._seen:
            return self._other("server", name, ".example")
        return self.names.get(name) or (name if name in self._kept else self.within(name))

    def of_algorithms(self, text: str) -> str:
        """For a value that names algorithms."""
        for name in self._of_algorithms:
            text = re.sub(_word(name), self.names[name], text, flags=re.IGNORECASE)
        return text

    def of_hash(self, text: str) -> str:
        """That of a public certificate can be looked up."""
        return self._other("", text).removeprefix("-").zfill(len(text))

    def within(self, text: str, *, is_sentence: bool = False) -> str:
        """Outside sentences, what looks like an unknown address is a version."""
        parts, end = [], 0
        for found in _FORMS.finditer(text):
            if (new := self._form(found, is_sentence)) is not None:
                parts += [self._by_words(text[end : found.start()]), new]
                end = found.end()
        return "".join([*parts, self._by_words(text[end:])])

    def _form(self, found: re.Match[str], is_sentence: bool) -> str | None:
        text = found[0]
        if found["mail"]:  # Slurm's campaigns are NAME@TESTBED.
            return None if self._kinds.get(found["after"]) == "testbed" else self._other("mail", text)
        if found["hash"]:
            return self.of_hash(text)
        if found["mac"]:
            return self._other("mac", text)
        if found["domain"]:
            labels = text.lower().split(".")
            is_known = tuple(labels[-2:]) in self._domains or (labels[2:] and labels[0] in self._by_key)
            return self.names.get(text) or (self._other("server", text, ".example") if is_known else None)
        for spelled in (text, text.removesuffix(":")):
            with suppress(ValueError):
                if (address := ipaddress.ip_address(spelled)) in self._addresses or is_sentence:
                    return (self._address(address) or spelled) + text.removeprefix(spelled)
        return None

    def _by_words(self, text: str) -> str:
        return self._pattern.sub(lambda it: self.names.get(it[0]) or self._by_key[_key(it[0])], text)

    def _address(self, address: Address) -> str | None:
        if address.is_loopback or address.is_unspecified or any(address in own for own in _PQTAPS_OWN):
            return None
        new = STAND_INS[address.version].network_address + len(self._addresses) + 1
        return self._addresses.setdefault(address, str(new))

    def _other(self, kind: str, text: str, suffix: str = "") -> str:
        if (key := text.lower()) not in self._others:
            self._counts[kind] += 1
            self._others[key] = f"{kind}-{self._counts[kind]}{suffix}"
        return self._others[key]

    @cached_property
    def _of_algorithms(self) -> list[str]:
        """The names that are a part of the author's algorithms, and of no one else's. The longest first."""

        def among(algorithms: Iterable[str]) -> set[str]:
            text = "\n".join(algorithms)
            return {name for name in self._kinds if re.search(_word(name), text, re.IGNORECASE)}

        own = among(self.declared) - among(catalogue.everything())
        return sorted(own, key=lambda name: (-len(name), name))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {_key(name): new for name, new in self.names.items()}

    @cached_property
    def _domains(self) -> set[tuple[str, ...]]:
        return {tuple(name.lower().split(".")[-2:]) for name in (*self.names, *self._seen)}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        ambiguous = self.ambiguous
        choices = (
            r"(?:(?<=testbed=)|(?<=@))" * (name in ambiguous) + _word(name)
            for name in sorted(self.names, key=len, reverse=True)
        )
        return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)


def _word(name: str) -> str:
    """A pattern for the whole name, with any of its separators."""
    return rf"(?<![^\W_]){'[-_ ]'.join(map(re.escape, re.split('[-_ ]', name)))}(?![^\W_])"


def _key(name: str) -> str:
    """The keys of a report file are read in lower case, and with `_`."""
    return re.sub("[- ]", "_", name.casefold())
