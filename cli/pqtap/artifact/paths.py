"""Takes a machine's paths out of texts."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from pqtap_campaign.again import EXTERNAL
from pqtap_model.runfolder import slug

_START = r"(?:(?<![\w/.}\])*%])|(?<=-[IL])|(?<=file://))"
_PART = r"/+[^\s/`'\",:;()<>\[\]{}|]*[^\s/`'\",:;()<>\[\]{}|.]"
_EVERYWHERE = re.compile(r"/(?:proc|sys)/.*|/dev/\w+|(?:/usr)?/s?bin/[\w.+-]+")
"""These are the same on every machine."""
_ALONE = re.compile(r"/[^/\n{]+(?:/[^/\n{]+)+")


class Paths:
    """What a run needs becomes `not-bundled/NAME`, each its own. Of others, only a file's name stays."""

    def __init__(self, folders: Iterable[Path], *, numbered: bool) -> None:
        self._folders = {str(folder.absolute()) for folder in folders} - {"/"}
        """They are known even if they have spaces, or only one part."""
        self._numbered = numbered
        self._needed: dict[str, str] = {}

    def need(self, text: str, *, is_path: bool = False) -> None:
        """Note those in a part of a plan. All are noted before any is replaced."""
        is_whole = _ALONE.fullmatch(text) or (is_path and text.startswith("/") and text != "/")
        for path in [text] if is_whole else re.findall(_pattern(self._folders), text) if "/" in text else ():
            if path not in self._needed and not _EVERYWHERE.fullmatch(path):
                own, number = PurePosixPath(path), len(self._needed) + 1
                name = f"file-{number}{own.suffix}" if self._numbered else own.name
                name = f"{EXTERNAL}/{slug(name)}"
                self._needed[path] = f"{name}-{number}" if name in self._needed.values() else name

    def removed(self, text: str, *, is_sentence: bool = False) -> str:
        """Unless the text is a sentence, one that looks like a path is taken whole, with its spaces."""
        if "/" not in text:
            return text
        if not is_sentence and all(map(_ALONE.fullmatch, paths := text.split(" + "))):  # as in an import
            return " + ".join(map(self._replaced, paths))
        return self._found.sub(lambda found: self._replaced(found[0]), text)

    @cached_property
    def _found(self) -> re.Pattern[str]:
        return re.compile(_pattern({*self._folders, *self._needed}))

    def _replaced(self, path: str) -> str:
        if _EVERYWHERE.fullmatch(path):
            return path
        # A folder may have its owner's name.
        is_file = PurePosixPath(path).suffix and path not in self._folders
        return self._needed.get(path) or (f".../{PurePosixPath(path).name}" if is_file else "...")


def _pattern(known: Iterable[str]) -> str:
    starts = [rf"{re.escape(each)}(?![\w-])" for each in sorted(known, key=len, reverse=True)]
    return rf"{_START}(?:{'|'.join([*starts, rf'(?:~[a-z]*|(?!//){_PART})(?={_PART})'])})(?:{_PART})*"
