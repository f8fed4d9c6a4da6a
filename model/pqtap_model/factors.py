"""The factors of an experiment. A configuration is one value for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict

from pqtap_model import catalogue
from pqtap_model.errors import UsageError, nearest
from pqtap_model.link import Link
from pqtap_model.units import DURATION, SIZE, Unit, parse_whole

Value = str | int | float
Parser = Callable[[str], Value]

CIPHERS = {
    "TLS_AES_256_GCM_SHA384": 0x1302,
    "TLS_AES_128_GCM_SHA256": 0x1301,
    "TLS_CHACHA20_POLY1305_SHA256": 0x1303,
    "TLS_AES_128_CCM_SHA256": 0x1304,
    "TLS_AES_128_CCM_8_SHA256": 0x1305,
}


@dataclass(frozen=True)
class Factor:
    """How to read a factor's values, and what its column in the views says about itself."""

    parse: Parser
    description: str


def one_of(*choices: str, **aliases: str) -> Parser:
    """A parser that takes these words in any letter case."""
    known = {choice.lower(): choice for choice in choices} | aliases

    def parse(text: str) -> str:
        if text.lower() not in known:
            raise UsageError(f"'{text}' is unknown. {nearest(text, choices)}")
        return known[text.lower()]

    return parse


def whole(low: int, high: int, unit: Unit | None = None) -> Parser:
    """A parser that takes whole numbers within these bounds."""
    return lambda text: parse_whole(text, low, high, unit)


def _names(text: str, kind: str) -> list[str]:
    # The colon in rsa:2048 separates nothing.
    words = [word.strip() for word in re.split(r"[/>,]|:(?!\d)", text)]
    return [kind if word.lower() == kind else _algorithm(word, kind) for word in words]


def _algorithm(text: str, kind: str) -> str:
    return catalogue.lookup(text, "kem" if kind == "kem" else "sig").name


def _link(text: str) -> str:
    if not text:  # such as an unset shell variable
        raise UsageError("The link is empty. For the bare link, write 'none'.")
    return str(Link.parse(text))


def _chain(text: str) -> str:
    if not 2 <= len(names := _names(text, "sig")) <= 8:
        raise UsageError(f"'{text}' is not 2 to 8 signatures from root to leaf, such as mldsa87/mldsa65/sig.")
    return "/".join(names)


def _groups(text: str) -> str:
    return ":".join(dict.fromkeys(_names(text, "kem")))


def _congestion(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]{1,15}", text.lower()):
        raise UsageError(f"'{text}' is not a congestion control algorithm, such as cubic, reno or bbr.")
    return text.lower()


def _gap(text: str) -> float:
    if (ms := float(DURATION.parse(text, bare="ms")) / 10**6) > 60_000:
        raise UsageError(f"'{text}' is longer than a minute.")
    return ms


class Configuration(BaseModel):
    """One value for every factor. Append only: the views' columns follow this order.

    A stored run that lacks a factor reads as its default, so a default never changes.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kem: Annotated[str, Factor(lambda text: _algorithm(text, "kem"), "Key agreement.")] = "X25519"
    sig: Annotated[
        str, Factor(lambda text: _algorithm(text, "sig"), "Signature algorithm of the leaf certificate.")
    ] = "rsa:2048"
    stack: Annotated[str, Factor(str, "TLS library: a built-in stack, or the prefix of an install.")] = (
        "openssl-3.5"
    )
    link: Annotated[str, Factor(_link, "Emulated link: a name, or netem's words.")] = "none"
    flush: Annotated[
        str,
        Factor(
            one_of("push", "buffered", nopush="buffered"),
            "push: the server sends ServerHello and Certificate at once. buffered: as libssl does.",
        ),
    ] = "push"
    auth: Annotated[str, Factor(one_of("server", "mutual"), "Who shows a certificate: server or mutual.")] = (
        "server"
    )
    mode: Annotated[
        str,
        Factor(one_of("full", "hrr", "resume"), "full, hrr (with a HelloRetryRequest) or resume (a ticket)."),
    ] = "full"
    chain: Annotated[
        str, Factor(_chain, "Certificates' algorithms from root to leaf; 'sig' stands for that factor.")
    ] = "sig/sig"
    client_groups: Annotated[
        str, Factor(_groups, "The client's groups, with a key share for the first; 'kem' is that factor.")
    ] = "kem"
    server_groups: Annotated[str, Factor(_groups, "The server's groups; 'kem' stands for that factor.")] = (
        "kem"
    )
    cipher: Annotated[str, Factor(one_of(*CIPHERS), "TLS 1.3 cipher suite.")] = "TLS_AES_256_GCM_SHA384"
    initcwnd: Annotated[int, Factor(whole(1, 1000), "TCP's initial congestion window, in segments.")] = 10
    mtu: Annotated[int, Factor(whole(576, 9000, SIZE), "Largest IP packet, in bytes.")] = 1500
    congestion: Annotated[str, Factor(_congestion, "TCP's congestion control algorithm.")] = "cubic"
    offload: Annotated[
        str,
        Factor(one_of("off", "on", false="off", true="on"), "Segmentation and checksum offloads: off or on."),
    ] = "off"
    page_bytes: Annotated[
        int,
        Factor(whole(0, 10**8, SIZE), "Size of the HTTP body fetched after the handshake; 0 is none."),
    ] = 0
    gap: Annotated[float, Factor(_gap, "Idle time between handshakes, in milliseconds.")] = 0.0

    @property
    def chain_algorithms(self) -> list[str]:
        """The certificates' algorithms, from root to leaf."""
        return [self.sig if name == "sig" else name for name in self.chain.split("/")]

    def groups(self, side: str) -> list[str]:
        """The groups of the `client` or the `server`, in order of preference."""
        names = (self.client_groups if side == "client" else self.server_groups).split(":")
        return list(dict.fromkeys(self.kem if name == "kem" else name for name in names))

    def __str__(self) -> str:
        others = self.model_dump(exclude_defaults=True, exclude={"kem", "sig", "stack"})
        return " ".join([self.kem, self.sig, *(f"{name}={value}" for name, value in others.items())])


FACTORS: dict[str, Factor] = {name: field.metadata[0] for name, field in Configuration.model_fields.items()}
DEFAULTS: dict[str, Value] = Configuration().model_dump()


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
