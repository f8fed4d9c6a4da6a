"""One try at a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pqtap_model.errors import PqtapError
from pqtap_model.manifest import Manifest
from pqtap_model.runfolder import Draft


@dataclass
class Attempt:
    """Measuring fills in its manifest and its draft, or says why there is nothing to publish."""

    manifest: Manifest
    draft: Draft
    failure: PqtapError | OSError | None = None

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """An error in here ends this attempt, and not those that are made together with it."""
        try:
            yield
        except (PqtapError, OSError) as error:
            self.failure = self.failure or error
