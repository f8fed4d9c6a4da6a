"""The factors of an experiment. A configuration is one value for each."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import starmap
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

from pqtap_model import grouplists, parsers
from pqtap_model.errors import UsageError, nearest
from pqtap_model.link import Link
from pqtap_model.observation import Side
from pqtap_model.parsers import Parser, one_of, whole
from pqtap_model.units import SIZE, scaled

Value = str | int | float

CIPHERS = {
    "TLS_AES_256_GCM_SHA384": 0x1302,
    "TLS_AES_128_GCM_SHA256": 0x1301,
    "TLS_CHACHA20_POLY1305_SHA256": 0x1303,
    "TLS_AES_128_CCM_SHA256": 0x1304,
    "TLS_AES_128_CCM_8_SHA256": 0x1305,
}
COMPRESSION = {"zlib": 1, "brotli": 2, "zstd": 3}
"""With their code points in RFC 8879."""
NATIVE = "native"
"""The value of `flush`, `cipher` and `congestion` that leaves the choice to the peers."""
ON_STACK = "stack"
"""The peer that is our endpoint on the factor `stack`."""
_SOFTWARE = {
    "stack": "pqtap's",
    "openssl-distro": "OpenSSL as distributed",
    "aws-lc": "AWS-LC",
    "boringssl": "BoringSSL",
    "go": "Go",
    "caddy": "Caddy",
    "chromium": "Chromium",
    "firefox": "Firefox",
}
MOST_KEY_SHARES = 4  # OpenSSL's limit
_CLIENT: tuple[Side, ...] = ("client",)
_SERVER: tuple[Side, ...] = ("server",)
_BOTH = _CLIENT + _SERVER
_LEFT_TO_SOFTWARE = ("flush", "cipher", "initcwnd", "client_initcwnd", "congestion")
_LEFT_TO_BROWSERS = ("hello", "client_groups", "key_shares")


@dataclass(frozen=True)
class Factor:
    """A factor's values, its column's comment, its words in print, and who applies it."""

    parse: Parser
    description: str
    title: str = ""
    """By default, its name."""
    unit: str = ""
    words: Mapping[Value, str] = field(default_factory=dict)
    """For single values. They stand alone, in a legend or a caption."""
    phrase: Callable[[Any], str] | None = None
    """For the others. By default, the title and the value."""
    ends: tuple[Side, ...] = _BOTH
    """The peers that must declare a value. One that declares nothing supports only the default."""
    quic_ends: tuple[Side, ...] = ()
    """Those that must do so over QUIC alone, whose libraries do what the kernel does for TCP."""
    native: bool = False
    """Every peer supports `native`, and not the default."""
    network: bool = False
    """The hosts or the link apply it, so runs that take turns share it."""
    followers: tuple[str, ...] = ()
    """The factors that pqtap sets along with it."""
    in_trials: bool = True
    """False if it only costs time, and cannot make a handshake impossible."""
    has_cost: bool = True
    """False if the time that it adds is pqtap's own doing. A baseline then has the same value."""


def _software(text: str) -> str:
    return _SOFTWARE.get(text) or re.sub(r"^oqs-", "OQS ", re.sub(r"^openssl-", "OpenSSL ", text))


class Configuration(BaseModel):
    """One value for every factor. Append only: the views' columns follow this order.

    A stored run that lacks a factor reads as its default, so a default never changes.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kem: Annotated[str, Factor(grouplists.one_group, "Key agreement.", title="Key agreement", ends=())] = (
        "X25519"
    )
    sig: Annotated[
        str,
        Factor(
            parsers.signature,
            "Signature algorithm of the leaf certificate.",
            title="Signature",
            ends=(),
            followers=("scts",),
        ),
    ] = "rsa:2048"
    stack: Annotated[
        str,
        Factor(
            str,
            "TLS library: a built-in stack, or the prefix of an install.",
            title="TLS library",
            phrase=_software,
            ends=(),
            followers=_LEFT_TO_SOFTWARE,
        ),
    ] = "openssl-3.5"
    link: Annotated[
        str,
        Factor(
            parsers.link,
            "Emulated link: a name, or netem's words.",
            phrase=lambda text: Link.parse(text).title,
            ends=(),
            network=True,
            in_trials=False,
        ),
    ] = "none"
    flush: Annotated[
        str,
        Factor(
            one_of("push", "buffered", NATIVE, nopush="buffered"),
            "push: the server sends ServerHello and Certificate at once. buffered: as libssl does. "
            "native: as the server likes.",
            words={"push": "pushed", "buffered": "buffered", NATIVE: "own flushing"},
            ends=_SERVER,
            native=True,
            in_trials=False,
        ),
    ] = "push"
    auth: Annotated[
        str,
        Factor(
            one_of("server", "mutual"),
            "Who shows a certificate: server or mutual.",
            title="Authentication",
            phrase="{} authentication".format,
        ),
    ] = "server"
    mode: Annotated[
        str,
        Factor(
            one_of("full", "hrr", "resume", "early", **{"0-rtt": "early", "0rtt": "early"}),
            "full, hrr (with a HelloRetryRequest), resume (a ticket) or early (a ticket, and early data).",
            title="Handshake",
            words={
                "full": "full handshake",
                "hrr": "HelloRetryRequest",
                "resume": "resumed",
                "early": "0-RTT",
            },
        ),
    ] = "full"
    chain: Annotated[
        str,
        Factor(
            parsers.chain,
            "Certificates' algorithms from root to leaf; 'sig' stands for that factor.",
            title="Certificate chain",
            words={"sig/sig": "no intermediate", "sig/sig/sig": "with intermediate"},
            ends=(),
            followers=("sig", "scts"),
        ),
    ] = "sig/sig"
    client_groups: Annotated[
        str,
        Factor(
            grouplists.client_list,
            "The client's groups, in order of preference; 'kem' is that factor.",
            ends=_CLIENT,
            followers=("kem", "key_shares"),
        ),
    ] = "kem"
    server_groups: Annotated[
        str,
        Factor(grouplists.server_list, "The server's groups; 'kem' stands for that factor.", ends=_SERVER),
    ] = "kem"
    cipher: Annotated[
        str,
        Factor(
            one_of(*CIPHERS, NATIVE),
            "TLS 1.3 cipher suite; native: the peers' own choice.",
            title="Cipher suite",
            words={NATIVE: "own choice of cipher"},
            phrase=lambda text: re.sub(r"^TLS_|_SHA\d+$", "", text).replace("_", "-"),
            native=True,
        ),
    ] = "TLS_AES_256_GCM_SHA384"
    initcwnd: Annotated[
        int,
        Factor(
            whole(1, 1000),
            "Initial congestion window, in segments or datagrams: the server's, and by default the client's.",
            title="Initial window",
            unit="segments",
            ends=(),
            quic_ends=_SERVER,
            network=True,
            followers=("client_initcwnd",),
            in_trials=False,
        ),
    ] = 10
    mtu: Annotated[
        int,
        Factor(
            whole(576, 9000, SIZE),
            "Largest IP packet, in bytes.",
            title="MTU",
            unit="bytes",
            ends=(),
            quic_ends=_BOTH,
            network=True,
        ),
    ] = 1500
    congestion: Annotated[
        str,
        Factor(
            parsers.congestion,
            "Congestion control; native: the QUIC libraries' own.",
            title="Congestion control",
            words={NATIVE: "own congestion control", "reno": "Reno"},
            phrase=str.upper,
            ends=(),
            quic_ends=_BOTH,
            native=True,
            network=True,
        ),
    ] = "cubic"
    offload: Annotated[
        str,
        Factor(
            one_of("off", "on", false="off", true="on"),
            "Segmentation and checksum offloads: off or on.",
            ends=(),
            quic_ends=_BOTH,
            network=True,
        ),
    ] = "off"
    page_bytes: Annotated[
        int,
        Factor(
            whole(0, 10**8, SIZE),
            "Size of the HTTP body fetched after the handshake; 0 is none.",
            title="Page size",
            unit="bytes",
            words={0: "no page"},
            phrase=lambda size: f"{scaled(size, 'B')} page",
            in_trials=False,
        ),
    ] = 0
    gap: Annotated[
        float,
        Factor(
            parsers.gap,
            "Idle time between handshakes, in milliseconds.",
            unit="ms",
            phrase="{:.10g} ms gap".format,
            ends=_CLIENT,
            in_trials=False,
        ),
    ] = 0.0
    certificates: Annotated[
        str,
        Factor(
            parsers.certificates,
            "minimal, web, mtc-landmark, mtc-standalone, or a user's own chain as its leaf's name @ a hash.",
            words={
                "minimal": "minimal certificates",
                "web": "web certificates",
                "mtc-landmark": "landmark MTC",
                "mtc-standalone": "standalone MTC",
            },
            phrase=lambda text: "{} ({:.6})".format(*text.rsplit("@", 1)),
            ends=(),
            followers=("sig", "chain", "scts"),
        ),
    ] = "minimal"
    extra_bytes: Annotated[
        int,
        Factor(
            parsers.extra_bytes,
            "Random bytes added to the leaf: a model of size, not of computing.",
            words={0: "no extra bytes"},
            phrase=lambda size: f"{scaled(size, 'B')} extra",
            ends=(),
        ),
    ] = 0
    compression: Annotated[
        str,
        Factor(
            one_of("none", *COMPRESSION, off="none", false="none"),
            "Certificate compression (RFC 8879).",
            words={"none": "uncompressed"},
            phrase=str,
        ),
    ] = "none"
    key_shares: Annotated[
        int,
        Factor(
            whole(1, MOST_KEY_SHARES),
            "For how many of its first groups the client sends a key share.",
            words={1: "one key share"},
            phrase="{} key shares".format,
            ends=_CLIENT,
        ),
    ] = 1
    hello: Annotated[
        str,
        Factor(
            one_of("minimal", "browser"),
            "The ClientHello: minimal, or with a browser's lists and size.",
            title="ClientHello",
            words={"minimal": "minimal ClientHello", "browser": "browser's ClientHello"},
            ends=_CLIENT,
            followers=("client_groups", "key_shares"),
        ),
    ] = "minimal"
    client_peer: Annotated[
        str,
        Factor(
            str,
            "The client: 'stack' for our endpoint on that factor, another stack, or a program.",
            title="Client",
            phrase=lambda text: f"{_software(text)} client",
            ends=(),
            followers=("stack", *_LEFT_TO_SOFTWARE, *_LEFT_TO_BROWSERS),
        ),
    ] = ON_STACK
    server_peer: Annotated[
        str,
        Factor(
            str,
            "The server: 'stack' for our endpoint on that factor, another stack, or a program.",
            title="Server",
            phrase=lambda text: f"{_software(text)} server",
            ends=(),
            followers=("stack", *_LEFT_TO_SOFTWARE),
        ),
    ] = ON_STACK
    transport: Annotated[
        str,
        Factor(
            one_of("tcp", "quic"),
            "What carries TLS: tcp or quic.",
            phrase=str.upper,
            followers=(*_LEFT_TO_SOFTWARE, "client_groups"),  # Firefox has other groups over QUIC.
        ),
    ] = "tcp"
    address_validation: Annotated[
        str,
        Factor(
            one_of("off", "on", false="off", true="on"),
            "on: the QUIC server first sends Retry.",
            words={"off": "no Retry", "on": "with Retry"},
            ends=_SERVER,
        ),
    ] = "off"
    load: Annotated[
        float,
        Factor(
            parsers.load,
            "Connections started a second; 0 is one after another. NULL in a search for the capacity.",
            unit="connections/s",
            words={0: "one at a time"},
            phrase="{:.10g} connections/s".format,
            in_trials=False,
        ),
    ] = 0.0
    server_cores: Annotated[
        int,
        Factor(
            whole(1, 256),
            "How many cores the server has under load.",
            words={1: "one core"},
            phrase="{} cores".format,
            ends=_SERVER,
            in_trials=False,
        ),
    ] = 1
    hold: Annotated[
        float,
        Factor(
            parsers.hold,
            "Seconds for which a connection under load stays open after its handshake.",
            title="Time held open",
            unit="s",
            words={0: "not held open"},
            phrase="held open for {:.10g} s".format,
            in_trials=False,
        ),
    ] = 0.0

    ip: Annotated[
        int,
        Factor(parsers.ip, "IP version: 4 or 6.", title="IP version", phrase="IPv{}".format, network=True),
    ] = 4
    client_initcwnd: Annotated[
        int,
        Factor(
            whole(0, 1000),
            "The client's initial congestion window, in segments or datagrams.",
            title="Client's initial window",
            unit="segments",
            ends=(),
            quic_ends=_CLIENT,
            network=True,
            in_trials=False,
        ),
    ] = 0  # as `initcwnd`
    scts: Annotated[
        str,
        Factor(
            one_of("issuer", "ecdsa", "none", off="none", false="none"),
            "A web leaf's two SCTs: signed like its issuer, ecdsa, or none. NULL for other certificates.",
            title="SCTs",
            words={"issuer": "SCTs like the issuer's", "ecdsa": "ECDSA SCTs", "none": "no SCTs"},
            ends=(),
        ),
    ] = "issuer"
    hello_pause: Annotated[
        float,
        Factor(
            parsers.pause,
            "Milliseconds between the first segment of the ClientHello and its rest.",
            title="Pause in the ClientHello",
            unit="ms",
            words={0: "no pause"},
            phrase="{:.10g} ms pause in the ClientHello".format,
            ends=_CLIENT,
            in_trials=False,
            has_cost=False,
        ),
    ] = 0.0

    @property
    def chain_algorithms(self) -> list[str]:
        """The certificates' algorithms, from root to leaf."""
        return [self.sig if name == "sig" else name for name in self.chain.split("/")]

    @property
    def resumes(self) -> bool:
        """Whether all handshakes but the first bring a ticket."""
        return self.mode in ("resume", "early")

    def window(self, side: Side) -> int:
        """The initial congestion window that a side is to have."""
        return (self.client_initcwnd or self.initcwnd) if side == "client" else self.initcwnd

    def for_kernel(self) -> "Configuration":
        """As the hosts are to be set."""
        usual = {name: DEFAULTS[name] for name, factor in FACTORS.items() if factor.quic_ends}
        return self.model_copy(update=usual) if self.transport == "quic" else self

    def groups(self, side: str) -> list[str]:
        """The groups of the `client` or the `server`, in order of preference."""
        names = (self.client_groups if side == "client" else self.server_groups).split(":")
        return list(dict.fromkeys(self.kem if name == "kem" else name for name in names))

    def __str__(self) -> str:
        others = self.model_dump(exclude_defaults=True, exclude={"kem", "sig", "stack"})
        return " ".join([self.kem, self.sig, *starmap(as_typed, others.items())])


FACTORS: dict[str, Factor] = {name: each.metadata[0] for name, each in Configuration.model_fields.items()}
DEFAULTS: dict[str, Value] = Configuration().model_dump()
FIRST_FACTORS = (
    *("kem", "sig", "stack", "link", "flush", "auth", "mode", "chain", "client_groups", "server_groups"),
    *("cipher", "initcwnd", "mtu", "congestion", "offload", "page_bytes", "gap"),
)
"""Those of the first release. Stored hashes and the places of columns rest on them: never extend this."""


def inapplicable(factors: Mapping[str, Value | None]) -> tuple[str, ...]:
    """Those that are known to mean nothing beside the others: only a web chain has SCTs."""
    return () if factors.get("certificates") in ("web", None) else ("scts",)


def as_shown(factors: Mapping[str, Value | None]) -> dict[str, Value | None]:
    """With the defaults of the others, as the views show them."""
    whole = {**DEFAULTS, **factors}
    return whole | dict.fromkeys(inapplicable(whole))


def as_typed(name: str, value: object) -> str:
    """A factor with its value, as in `gap=5`."""
    return f"{name}={value:.15g}" if isinstance(value, float) else f"{name}={value}"


def key_name(text: str) -> str:
    """The one spelling of a key that is typed in any letter case, with `-` or `_`."""
    return text.strip().lower().replace("-", "_")


def factor_name(text: str) -> str:
    """The factor that `text` names, in any letter case."""
    if (name := key_name(text)) not in FACTORS:
        raise UsageError(f"There is no factor '{text}'. {nearest(name, FACTORS)}")
    return name


def parse_value(name: str, value: Value) -> Value:
    """A value of the factor `name`, as results spell it."""
    try:
        return FACTORS[name].parse(str(value).strip())
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
