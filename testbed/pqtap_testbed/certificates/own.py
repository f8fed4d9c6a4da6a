"""`certificates=FOLDER`: the user's own chain, key and root."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from pqtap_builds.cache import StepError, run_step
from pqtap_model.errors import UsageError
from pqtap_testbed.local.private import private_folder
from pqtap_testbed.stacks import Stack, Trait

if TYPE_CHECKING:
    from pqtap_testbed.certificates.reading import Parsed


class CertificatesChanged(UsageError):
    """No further run with them can be made, so the campaign must stop."""


class OwnChain(BaseModel):
    """What a plan keeps of a folder: where it is, and nothing secret."""

    model_config = ConfigDict(frozen=True)

    folder: Path
    host: str
    """A name or an IP address that the leaf is valid for."""
    digest: str
    algorithms: tuple[str, ...]
    """From the root to the leaf."""
    oids: tuple[str, ...]
    der_bytes: int
    """Of what the server sends."""
    name: str | None = None
    """In results, unless that is `host`."""
    traits: tuple[Trait, ...] | None = None
    """None in a plan of release 0.2, whose peers read the user's files themselves."""
    pools_apart: bool = False
    """Its campaign began with that release, and may have measured something else then."""

    @classmethod
    def read(cls, folder: Path) -> "OwnChain":
        """Refuse a folder that no client would accept, as far as that shows without a TLS stack."""
        return cls(folder=folder.absolute(), **_parse(folder).facts)

    @property
    def factors(self) -> dict[str, str]:
        """The values that it gives these factors."""
        sig = self.algorithms[-1]
        chain = "/".join("sig" if name == sig else name for name in self.algorithms)
        return {"certificates": f"{self.name or self.host}@{self.digest}", "sig": sig, "chain": chain}

    def load(self) -> "Parsed":
        """The folder's content, unless that has changed: other certificates are another configuration."""
        try:
            parsed = _parse(self.folder)
        except UsageError as error:
            raise CertificatesChanged(str(error)) from None
        if parsed.facts["digest"] != self.digest:
            raise CertificatesChanged(
                f"The certificates in {self.folder} have changed since the campaign began.",
                "Put the earlier ones back, or start a new campaign.",
            )
        return parsed

    def verify(self, stack: Stack) -> None:
        """Let the stack match the key and verify the chain, which it can for all of its algorithms."""
        parsed = self.load()
        contents = {"cert": parsed.chain, "key": parsed.key, "ca": parsed.root}
        with private_folder() as folder:
            command = [*stack.endpoint(), "verify", "--peer-name", self.host]
            for option, content in contents.items():
                (folder / option).write_bytes(content)
                command += [f"--{option}", str(folder / option)]
            try:
                run_step(command)
            except StepError as error:
                said = error.said
                for option, source in zip(contents, parsed.sources, strict=True):
                    said = said.replace(str(folder / option), str(source))
                raise UsageError(
                    f"certificates, on {stack.name}: {said}.", "Give the files as your server has them."
                ) from None


def _parse(folder: Path) -> "Parsed":
    from pqtap_testbed.certificates import reading  # cryptography is slow to import

    return reading.parse(folder)
