"""Names for print, such as ML-DSA-65 and 20 ms RTT. Data files, file names and keys keep pqtap's spelling."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pqtap_eval.drawing.wording import MISSING
from pqtap_eval.results.result import PAIR, Result
from pqtap_model import catalogue
from pqtap_model.catalogue import Kind
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import FACTORS, key_name, parse_value
from pqtap_model.link import Direction, Link

BROKEN = "†"
ARROW = "\N{RIGHTWARDS ARROW}"
NAMED = (*FACTORS, "label", "testbed", "campaign")
"""What an author can give names to."""

# The first that matches a whole name rewrites it.
_ALGORITHMS = {
    r"MLKEM(\d+)": "ML-KEM-{0}",
    r"mldsa(\d+)": "ML-DSA-{0}",
    r"slhdsa_(\w+)_(\w+)": "SLH-DSA-{upper[0]}-{1}",
    r"rsa:(\d+)": "RSA-{0}",
    r"ecdsa_p(\d+)": "ECDSA P-{0}",
    r"kyber90s(\d+)": "Kyber{0}-90s",
    r"dilithium(\d)_aes": "Dilithium{0}-AES",
    r"(?:ed|kyber|dilithium|mayo)\d+|saber": "{title}",
    r"(light|fire)saber": "{capital[0]}Saber",
    r"falcon(\d+)": "Falcon-{0}",
    r"(hqc|bike)(\w+)": "{upper[0]}-{upper[1]}",
    r"frodo(\d+)(\w+)": "FrodoKEM-{0}-{upper[1]}",
    r"(sike|sidh)(\w+)": "{upper[0]}{1}",
    r"ntru_(\w+)": "NTRU-{upper[0]}",
    r"sphincs(haraka)(\d{3}[fs])(\w+)": "SPHINCS+-Haraka-{1}-{2}",
    r"sphincs(\w+)(\d{3}[fs])(\w+)": "SPHINCS+-{upper[0]}-{1}-{2}",
    r"CROSS(rsdpg?)(\d+)(\w+)": "CROSS-{upper[0]}-{1}-{2}",
    r"OV_([IVsp]+)": "UOV-{0}",
    r"OV_([IVsp]+)_(pkc)": "UOV-{0}-pkc",
    r"OV_([IVsp]+)_(pkc_skc)": "UOV-{0}-pkc-skc",
    r"rainbow([IV]+)classic": "Rainbow-{0}",
    r"picnic(\d?)(l\d)(\w*)": "Picnic{0}-{upper[1]}{upper[2]}",
}
_TITLES = {
    "kem": "Key agreement",
    "sig": "Signature",
    "stack": "TLS library",
    "auth": "Authentication",
    "mode": "Handshake",
    "chain": "Certificate chain",
    "cipher": "Cipher suite",
    "initcwnd": "Initial window",
    "mtu": "MTU",
    "congestion": "Congestion control",
    "page_bytes": "Page size",
    "hello": "ClientHello",
    "client_peer": "Client",
    "server_peer": "Server",
    "hold": "Time held open",
    "stamps": "Timestamps",
    "emulated_by": "Emulator",
    "variant": "Conditions",
    "besides": "Rest of the link",
    "link_rtt_ms": "RTT",
    "link_loss_percent": "Loss",
    "link_rate_bps": "Rate",
}
_UNITS = {
    "initcwnd": "segments",
    "mtu": "bytes",
    "page_bytes": "bytes",
    "gap": "ms",
    "load": "connections/s",
    "hold": "s",
    "link_rtt_ms": "ms",
    "link_loss_percent": "%",
    "link_rate_bps": "bit/s",
}
_WORDS: dict[tuple[str, object], str] = {
    ("link", "none"): "direct link",
    ("link", "lte-m"): "LTE-M",
    ("link", "5g"): "5G",
    ("flush", "push"): "pushed",
    ("flush", "buffered"): "buffered",
    ("auth", "server"): "server authentication",
    ("auth", "mutual"): "mutual authentication",
    ("mode", "full"): "full handshake",
    ("mode", "hrr"): "HelloRetryRequest",
    ("mode", "resume"): "resumed",
    ("chain", "sig/sig"): "no intermediate",
    ("chain", "sig/sig/sig"): "with intermediate",
    ("page_bytes", 0): "no page",
    ("flush", "native"): "own flushing",
    ("cipher", "native"): "own choice of cipher",
    ("certificates", "minimal"): "minimal certificates",
    ("certificates", "web"): "web certificates",
    ("extra_bytes", 0): "no extra bytes",
    ("compression", "none"): "uncompressed",
    ("key_shares", 1): "one key share",
    ("hello", "minimal"): "minimal ClientHello",
    ("hello", "browser"): "browser's ClientHello",
    ("transport", "tcp"): "TCP",
    ("transport", "quic"): "QUIC",
    ("address_validation", "off"): "no Retry",
    ("address_validation", "on"): "with Retry",
    ("congestion", "native"): "own congestion control",
    ("load", 0): "one at a time",
    ("server_cores", 1): "one core",
    ("hold", 0): "not held open",
}
_PEERS = {
    "stack": "pqtap's",
    "openssl-distro": "OpenSSL as distributed",
    "aws-lc": "AWS-LC",
    "boringssl": "BoringSSL",
    "go": "Go",
    "caddy": "Caddy",
}


def _peer(text: str) -> str:
    return _PEERS.get(text) or re.sub(r"^oqs-", "OQS ", re.sub(r"^openssl-", "OpenSSL ", text))


_PHRASES: dict[str, Callable[[Any], str]] = {
    "link": lambda text: link_name(Link.parse(text)),
    "stack": _peer,
    "client_peer": lambda text: f"{_peer(text)} client",
    "server_peer": lambda text: f"{_peer(text)} server",
    "cipher": lambda text: re.sub(r"^TLS_|_SHA\d+$", "", text).replace("_", "-"),
    "congestion": lambda text: text.title() if text == "reno" else text.upper(),
    "page_bytes": lambda size: f"{_scaled(size, 'B')} page",
    "gap": "{:.10g} ms gap".format,
    "certificates": lambda text: "{} ({:.6})".format(*text.rsplit("@", 1)),
    "extra_bytes": lambda size: f"{_scaled(size, 'B')} extra",
    "compression": str,
    "key_shares": "{} key shares".format,
    "load": "{:.10g} connections/s".format,
    "server_cores": "{} cores".format,
    "hold": "held open for {:.10g} s".format,
    "testbed": "testbed {}".format,
    "emulated_by": "emulator {}".format,
    "stamps": "{} timestamps".format,
    "link_rtt_ms": "{:.10g} ms RTT".format,
    "link_loss_percent": "{:.10g}% loss".format,
    "link_rate_bps": lambda rate: _scaled(rate, "bit/s"),
}


class Names:
    """The built-in names, and an author's `[names]`, whose keys are `VALUE`, `FACTOR=VALUE` or `FACTOR`."""

    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        self._own = dict(own or {})
        self._keys = {
            meaning: key for key in sorted(self._own, key=lambda k: "=" in k) for meaning in _meanings(key)
        }
        self._used: set[str] = set()
        self._made: dict[tuple[str, object], str] = {}
        self._owners: dict[tuple[str, str], object] = {}

    @property
    def unused(self) -> list[str]:
        """The author's keys that have named nothing so far."""
        return [key for key in self._own if key not in self._used]

    def title(self, dimension: str) -> str:
        """The heading of a factor."""
        return self._chosen("label" if dimension == "scenario" else dimension, None) or _title(dimension)

    def axis(self, dimension: str) -> str:
        """The same with its unit, for an axis of numbers."""
        unit = f" ({_UNITS[dimension]})" if dimension in _UNITS else ""
        return self._chosen(dimension, None) or _title(dimension) + unit

    def of(self, dimension: str, value: object) -> str:
        """A value, in words that stand alone. No two values of a dimension share them."""
        if (dimension, value) not in self._made:
            text = self._name(dimension, value)
            if (other := self._owners.setdefault((dimension, text), value)) != value:
                raise UsageError(
                    f"{dimension}={other} and {dimension}={value} would both be called '{text}'.",
                    "Give them different names under [names].",
                )
            self._made[dimension, value] = text
        return self._made[dimension, value]

    def algorithm(self, row: Result, kind: Kind) -> str:
        """A result's algorithm. For `kem`, that is the group that was negotiated."""
        used, asked = row.used(kind), row.text(kind)
        name = self.of(kind, used) if used or not asked else "a classical group"
        remark = "fell back" if kind == "kem" and row.classical_fallback else ""
        if asked not in (None, used):
            remark = f"{'fell back from' if remark else 'asked for'} {self.of(kind, asked)}"
        return f"{name} ({remark})" if remark else name

    def pair(self, row: Result) -> str:
        """Both of its algorithms."""
        return self.words(row, PAIR)

    def spell(self, row: Result, dimension: str) -> str:
        """One of its dimensions."""
        if dimension in PAIR:
            return self.algorithm(row, "kem" if dimension == "kem" else "sig")
        return row.text(f"{dimension}_name") or self.of(dimension, row.dimensions.get(dimension))

    def words(self, row: Result, dimensions: Collection[str]) -> str:
        """Some of its dimensions."""
        known = [name for name in dimensions if row.dimensions.get(name) not in (None, "") or name in FACTORS]
        said = without_repeats(row, known or dimensions)
        algorithms = " + ".join(self.algorithm(row, kind) for kind in PAIR if kind in said)
        return ", ".join(
            filter(None, [algorithms, *(self.spell(row, name) for name in said if name not in PAIR)])
        )

    def _chosen(self, dimension: str, value: str | None) -> str | None:
        if (key := self._keys.get((dimension, value))) is None:
            return None
        self._used.add(key)
        return self._own[key]

    def _name(self, dimension: str, value: Any) -> str:
        if value is None:
            return f"{noun(dimension)} unknown"
        chosen = self._chosen(dimension, key_name(str(value)))
        if dimension in ("kem", "sig") and (entry := catalogue.everything().get(value)):
            return (chosen or _algorithm(entry)) + BROKEN * entry.broken
        if dimension == "label" and not value:
            return chosen or MISSING
        if text := chosen or _WORDS.get((dimension, value)):
            return text
        if dimension in ("kem", "client_groups", "server_groups"):
            return self._groups(dimension, value)
        if dimension == "chain":
            return self._chain(value.split("/"))
        if dimension in _PHRASES:
            return _PHRASES[dimension](value)
        return f"{noun(dimension)} {value}" if dimension in FACTORS else str(value)

    def _groups(self, dimension: str, value: str) -> str:
        if dimension == "kem" and ":" not in value:
            return value
        names = ("the key agreement" if name == "kem" else self.of("kem", name) for name in value.split(":"))
        prefix = {"client_groups": "client offers ", "server_groups": "server accepts "}
        return prefix.get(dimension, "") + " or ".join(names)

    def _chain(self, names: list[str]) -> str:
        if set(names) == {"sig"}:
            return f"with {len(names) - 2} intermediates"
        path = ["same as leaf" if name == "sig" else self.of("sig", name) for name in names]
        return f" {ARROW} ".join([*path[:-1], "leaf"] if names[-1] == "sig" else path)


def without_repeats(row: Result, dimensions: Collection[str]) -> list[str]:
    """Without `sig`, where the chain names it."""
    is_named = "chain" in dimensions and (row.text("chain") or "").endswith(f"/{row.sig}")
    return [name for name in dimensions if name != "sig" or not is_named]


def spelling(row: Result, dimension: str) -> str:
    """A dimension's value as pqtap spells it. For `kem`, that is the group that was negotiated."""
    return marked(row, *row.key([dimension]))


def marked(row: Result, value: object) -> str:
    """One of a result's values, with each broken algorithm in it marked."""
    text = "unknown" if value is None else str(value)
    return re.sub(r"\w+", lambda word: word[0] + BROKEN * (word[0] in row.broken_names), text)


def noun(dimension: str) -> str:
    """A factor within a sentence."""
    title = _title(dimension)
    return title if title[1:] != title[1:].lower() else title.lower()


def check_key(key: str) -> None:
    """Refuse a key of `[names]` whose factor does not exist."""
    name, equals, _ = key.partition("=")
    if equals and key_name(name) not in NAMED:
        raise UsageError(f"[names] has '{key}', but there is no factor '{name}'. {nearest(name, NAMED)}")


def link_name(link: Link) -> str:
    """What a link does. Loss, jitter and rate hold for each direction, unless one is named."""
    if (named := _WORDS.get(("link", str(link)))) and link == Link.parse(str(link)):
        return named
    up, down = _impairments(link.up), _impairments(link.down)
    parts = []
    if link.rtt_ns and link.up.delay_ns == link.down.delay_ns:
        parts.append(f"{_ms(link.rtt_ns)} RTT")
        up[0] = down[0] = ""
    for one, other in zip(up, down, strict=True):
        parts += [one] if one == other else [one and f"{one} up", other and f"{other} down"]
    return ", ".join(filter(None, parts))


def _impairments(way: Direction) -> list[str]:
    bursts = "/".join(f"{share.normalize():f}" for share in way.gemodel_percent)
    return [
        f"{_ms(way.delay_ns)} delay" if way.delay_ns else "",
        f"{_ms(way.jitter_ns)} jitter" if way.jitter_ns else "",
        f"{way.loss_percent.normalize():f}% loss" if way.loss_percent else bursts and f"{bursts}% burst loss",
        _scaled(way.rate_bps, "bit/s") if way.rate_bps else "",
        f"{way.limit}-packet queue" if way.limit else "",
    ]


def _ms(ns: int) -> str:
    return f"{ns / 1e6:.10g} ms"


def _scaled(amount: int, unit: str) -> str:
    power = min((len(str(int(amount))) - 1) // 3, 3)
    return f"{amount / 1000**power:.12g} {['', 'k', 'M', 'G'][power]}{unit}"


def _title(dimension: str) -> str:
    return _TITLES.get(dimension) or dimension.replace("_", " ").capitalize()


def _meanings(key: str) -> Iterator[tuple[str, str | None]]:
    """All that a key can stand for: a dimension with a value, or without one for its title."""
    name, equals, text = key.partition("=")
    if not equals:
        yield key_name(key), None
    text = text if equals else key
    for dimension in [key_name(name)] if equals else NAMED:
        yield dimension, key_name(text)
        if dimension in FACTORS:
            with suppress(UsageError):
                yield dimension, key_name(str(parse_value(dimension, text)))


def _algorithm(entry: catalogue.Algorithm) -> str:
    if entry.classical and entry.post_quantum and "_" in entry.name:  # The others have IANA's names.
        return f"{_algorithm(entry.classical).removeprefix('ECDSA ')}/{_algorithm(entry.post_quantum)}"
    for pattern, form in _ALGORITHMS.items():
        if match := re.fullmatch(pattern, entry.name):
            parts = match.groups()
            upper, capital = ([change(part) for part in parts] for change in (str.upper, str.title))
            return form.format(*parts, upper=upper, capital=capital, title=entry.name.capitalize())
    return entry.name
