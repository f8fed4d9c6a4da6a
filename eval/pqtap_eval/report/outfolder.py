"""A report's folder, in which each report replaces the files of the one before, and no others."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from pqtap_model.confined import refuse_links, remove_links
from pqtap_model.durable import write_atomically
from pqtap_model.errors import UsageError

CONTENTS = ".pqtap-report"
"""Lists the report's files."""


def replace_files(out: Path, files: Mapping[str, bytes], results: Path) -> None:
    """Put these files into `out`. Links in a results folder may be anyone's, and are removed."""
    contents = (out := out.absolute()) / CONTENTS
    listed = set(files) if contents.is_symlink() else _listed(contents)
    paths = [contents, *(out / name for name in sorted(listed | files.keys()))]
    ways_in = (each for each in (out, *out.parents) if each.resolve() == results.resolve())
    if (root := next(ways_in, None)) and ".." not in out.relative_to(root).parts:
        remove_links(root, *paths)
    else:
        refuse_links(out, *paths)
    if foreign := [name for name in files if name not in listed and (out / name).exists()]:
        raise UsageError(f"{out / foreign[0]} is not from a report, and would be lost. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    # Listed before they are written, so that an interrupted report can be replaced too.
    _list(contents, listed | files.keys())
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out / name, content, sync=False)  # A full disk must leave no cut figure.
    for stale in filter(Path.is_file, (out / name for name in listed - files.keys())):
        stale.unlink()
        if not any(stale.parent.iterdir()):
            stale.parent.rmdir()
    _list(contents, set(files))


def _listed(contents: Path) -> set[str]:
    names = contents.read_text(encoding="utf-8", errors="replace").splitlines() if contents.is_file() else []
    return {name for name in names if not PurePath(name).is_absolute() and ".." not in PurePath(name).parts}


def _list(contents: Path, names: set[str]) -> None:
    write_atomically(contents, "".join(f"{name}\n" for name in sorted(names)), sync=False)
