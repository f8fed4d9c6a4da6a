"""Compiles our C against one OpenSSL install."""

import os
import shlex
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from pqtap_builds.cache import run_step

# One source serves OpenSSL from 1.1.1 on, and the newest deprecates what the oldest has no other way to do.
FLAGS = ("-O2", "-g", "-Wall", "-Wextra", "-Werror", "-Wno-deprecated-declarations", "-pthread")
# "." and oqs/lib are where a source tree of OQS-OpenSSL 1.1.1 has its libraries.
_LIBRARY_FOLDERS = (
    "lib64",
    "lib",
    f"lib/{sysconfig.get_config_var('MULTIARCH')}",
    ".",
    "oqs/lib64",
    "oqs/lib",
)


def cc(*arguments: str | Path) -> None:
    """Run the C compiler that CC names, or the system's."""
    run_step([*shlex.split(os.environ.get("CC") or "cc"), *FLAGS, *arguments])


@dataclass(frozen=True)
class Install:
    """The files of an OpenSSL under `prefix`."""

    prefix: Path

    def find(self, *names: str) -> Path | None:
        """The first of `names` that one of its library folders holds."""
        paths = (self.prefix / folder / name for name in names for folder in _LIBRARY_FOLDERS)
        return next((path for path in paths if path.is_file()), None)

    def libraries(self) -> list[Path]:
        """libssl, libcrypto and liboqs, as far as it has them; shared ones if there are both kinds."""
        found = (self.find(f"lib{name}.so", f"lib{name}.a") for name in ("ssl", "crypto", "oqs"))
        return [path for path in found if path]

    def library_path(self) -> str:
        """The value of LD_LIBRARY_PATH under which a program loads its libraries."""
        return ":".join(dict.fromkeys(str(path.parent) for path in self.libraries()))

    def flags(self) -> list[str | Path]:
        """What a compiler needs to build against it. They go after the sources."""
        headers = ["-isystem", str(self.prefix / "include"), "-isystem", str(self.prefix / "oqs/include")]
        linked: list[str | Path] = ["-Wl,--as-needed,--start-group", *self.libraries(), "-Wl,--end-group"]
        return [*headers, *linked, "-ldl", "-lm"]
