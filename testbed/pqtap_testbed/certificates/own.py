"""`certificates=FOLDER`: the user's own chain, key and root."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from pqtap_builds.cache import StepError, run_step
from pqtap_model.errors import UsageError
from pqtap_testbed.stacks import Stack

CHAIN, KEY, ROOT = "chain.pem", "key.pem", "ca.pem"


class CertificatesChanged(UsageError):
    """No further run with them can be made, so the campaign must stop."""


class OwnChain(BaseModel):
    """What a plan keeps of a folder: where it is, and nothing secret."""

    model_config = ConfigDict(frozen=True)

    folder: Path
    host: str
    """A name that the leaf is valid for."""
    digest: str
    algorithms: tuple[str, ...]
    """From the root to the leaf."""
    oids: tuple[str, ...]
    der_bytes: int
    """Of what the server sends."""

    @classmethod
    def read(cls, folder: Path) -> "OwnChain":
        """Refuse a folder that no client would accept, as far as that shows without a TLS stack."""
        from pqtap_testbed.certificates import reading

        return cls(folder=folder.absolute(), **reading.describe(folder / CHAIN, folder / KEY, folder / ROOT))

    @property
    def factors(self) -> dict[str, str]:
        """The values that it gives these factors."""
        sig = self.algorithms[-1]
        chain = "/".join("sig" if name == sig else name for name in self.algorithms)
        return {"certificates": f"{self.host}@{self.digest}", "sig": sig, "chain": chain}

    def check_unchanged(self) -> None:
        """Other certificates would be another configuration."""
        try:
            unchanged = self.read(self.folder).digest == self.digest
        except UsageError as error:
            raise CertificatesChanged(str(error)) from None
        if not unchanged:
            raise CertificatesChanged(
                f"The certificates in {self.folder} have changed since the campaign began.",
                "Put the earlier ones back, or start a new campaign.",
            )

    def verify(self, stack: Stack) -> None:
        """Let the stack match the key and verify the chain, which it can for all of its algorithms."""
        self.check_unchanged()
        files = ["--cert", self.folder / CHAIN, "--key", self.folder / KEY, "--ca", self.folder / ROOT]
        try:
            run_step([*stack.endpoint(), "verify", *map(str, files), "--peer-name", self.host])
        except StepError as error:
            raise UsageError(
                f"certificates: {error.said}.", "Give the files as your server has them."
            ) from None
