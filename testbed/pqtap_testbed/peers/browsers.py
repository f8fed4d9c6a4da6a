"""The table [browser] of a peer file: what a browser sends, whatever it is told."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from pqtap_model.errors import UsageError
from pqtap_model.factors import DEFAULTS, Value, parse_value
from pqtap_model.tomlfile import listed
from pqtap_testbed import stacks


def _as(factor: str) -> AfterValidator:
    def parse(value: Value) -> Value:
        try:
            return parse_value(factor, value)
        except UsageError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    return AfterValidator(parse)


class Habits(BaseModel):
    """Of a browser on one transport."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    groups: Annotated[str, _as("client_groups")]
    key_shares: Annotated[int, _as("key_shares")]
    compression: Annotated[tuple[Annotated[str, _as("compression")], ...], BeforeValidator(listed)] = ()
    lacks: Annotated[tuple[Annotated[str, _as("sig")], ...], BeforeValidator(listed)] = ()
    """Those of the file's signature algorithms that it does not offer here."""

    @property
    def factors(self) -> dict[str, Value]:
        """The values that apply, and that no other can replace."""
        return {"hello": "browser", "client_groups": self.groups, "key_shares": self.key_shares}

    @property
    def declaration(self) -> stacks.Declaration:
        """With what depends on the server alone."""
        return {
            **{name: (value,) for name, value in self.factors.items()},
            "compression": (DEFAULTS["compression"], *self.compression),
            "cipher": stacks.USUAL_CIPHERS,
            "ip": (4, 6),
            **dict.fromkeys(("page_bytes", "gap"), "any"),
        }


class Browser(BaseModel):
    """docs/peers.md describes the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    engine: Literal["chromium", "firefox"]
    package: str = ""
    """Debian's."""
    tcp: Habits
    quic: Habits | None = None

    def over(self, transport: str) -> Habits:
        """Without QUIC, that factor is what it lacks."""
        return self.quic if self.quic and transport == "quic" else self.tcp

    def abilities(self, quic_window: int | None, refuses: stacks.Refusals) -> stacks.Abilities:
        """Over QUIC it would resume with a token, which lifts the limits that a first visit has."""
        quic = stacks.Quic(self.quic.declaration, quic_window) if self.quic and quic_window else None
        return stacks.Abilities(
            {**self.tcp.declaration, "mode": ("full", "resume")}, quic=quic, refuses=refuses
        )
