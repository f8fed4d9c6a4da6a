"""A built stack: a folder that can be copied to a node, and the algorithms that it offers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from pqtap_model.manifest import GENERIC_CURVE_CODE
from pqtap_testbed.stacks.abilities import Abilities

ENDPOINT = "bin/pqtap-endpoint"
CONFIG = "openssl.cnf"

# What liboqs asks of the CPU before it takes its fast code, as /proc/cpuinfo spells it.
_CPU_FLAGS = {"AVX2": {"avx2", "bmi1", "bmi2", "popcnt", "aes", "pclmulqdq"}, "AES-NI": {"aes"}}


@dataclass(frozen=True)
class Offer:
    """One algorithm as one stack has it."""

    tls_name: str
    key_spec: str
    codepoint: int
    client_share_bytes: int | None
    server_share_bytes: int | None
    library: str
    vector_code: str | None = None
    """The instruction set of liboqs's fast code; empty if it has none, None if that is not known."""
    slow_curve: bool = False
    oid: str = ""
    """Of a signature algorithm's keys, where that is known. Releases of liboqs differ in it."""
    provided: bool = False
    """Our provider serves it, and has key files of its own."""
    signature_bytes: int | None = None
    """Of a signature algorithm that a campaign declares."""
    exchange: bool = False
    """It is a provider's group for Diffie-Hellman, and no KEM."""

    @property
    def wire_name(self) -> tuple[str, int]:
        """Its kind and its code point."""
        return "kem" if self.client_share_bytes else "sig", self.codepoint

    def implementation_on(self, cpu_flags: Collection[str]) -> str:
        """What serves it on a CPU with these flags of /proc/cpuinfo: `liboqs 0.7.2, AVX2`."""
        parts = [self.library]
        if self.vector_code is not None:
            fast = self.vector_code and _CPU_FLAGS[self.vector_code].issubset(cpu_flags)
            parts.append(self.vector_code if fast else "no AVX2")
        return ", ".join([*parts, *([GENERIC_CURVE_CODE] if self.slow_curve else [])])


@dataclass(frozen=True)
class Stack:
    """`root` holds all that the endpoint needs. `digest` changes whenever any of it does."""

    name: str
    root: Path
    digest: str
    versions: dict[str, str]
    offers: Mapping[str, Offer]
    prefix: Path
    """The OpenSSL install that it was built against, with include/ and perhaps bin/openssl."""
    abilities: Abilities
    provider: str = ""
    """The provider that the endpoint must insist on, because OpenSSL passes over one that does not load."""
    libraries: str = ""
    """A hash of the user's own libraries, which can change under one version."""
    program: str = ENDPOINT
    library: str = ""
    """The name and version of a library that is no OpenSSL."""
    variables: tuple[str, ...] = ()
    """For the environment of the modules that were added to it, if any were."""

    @property
    def title(self) -> str:
        """Its TLS library, with the version."""
        return self.library or f"OpenSSL {self.versions['openssl']}"

    @property
    def can_be_profiled(self) -> bool:
        """Whether a profile can tell the libraries from the endpoint: by their files, or by known symbols."""
        return bool(self.library) or any(self.root.glob("lib/libssl.so*"))

    def endpoint(self, root: PurePath | str | None = None) -> list[str]:
        """The command that starts pqtap-endpoint, here or in a copy of the folder at `root`."""
        root = PurePath(root or self.root)
        command = endpoint_command(root, self.provider, self.program)
        # A user's provider may look for its libraries where only this machine has them.
        return [*dict.fromkeys([*self.environment(root), *command])] if self.variables else command

    def openssl(self) -> list[str]:
        """The command that starts the stack's own `openssl` program on this machine; empty if it has none."""
        for program in (self.prefix / "bin/openssl", self.prefix / "apps/openssl"):
            if program.is_file():
                return [*self.environment(), str(program)]
        return []

    def environment(self, root: PurePath | None = None) -> list[str]:
        """The `env` command under which another program loads the stack's libraries and modules."""
        root = root or self.root
        return [*_environment(root), f"LD_LIBRARY_PATH={root / 'lib'}", *self.variables]


def endpoint_command(root: PurePath, provider: str = "", program: str = ENDPOINT) -> list[str]:
    """The command that starts the endpoint in the stack folder `root`."""
    required = [f"PQTAP_PROVIDER={provider}"] if provider else []
    return [*_environment(root), *required, str(root / program)]


def _environment(root: PurePath) -> list[str]:
    # The system's configuration could put another group first, or load other providers.
    return ["env", f"OPENSSL_CONF={root / CONFIG}", f"OPENSSL_MODULES={root / 'lib'}"]
