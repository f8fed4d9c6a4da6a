"""Errors whose message is written for the user: the cause, then the remedy."""

import difflib
from collections.abc import Iterable

from pqtap_model.text import printable


class PqtapError(Exception):
    """Something could not be done. The command ends with status 1."""

    status = 1

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(printable(f"{cause} {remedy}" if remedy else cause))
        self.cause, self.remedy = cause, remedy


class UsageError(PqtapError):
    """The user's options or input are wrong. The command ends with status 2."""

    status = 2


def nearest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that names the known words closest to `word`; failing that, `otherwise` or all of them."""
    spelled = {name.lower(): name for name in known}
    alike = difflib.get_close_matches(word.lower(), spelled, n=3)
    if close := [spelled[name] for name in alike if _is_near(word.lower(), name)]:
        return f"Did you mean {' or '.join(close)}?"
    return otherwise or f"Choose from: {', '.join(spelled.values())}."


def utf8(text: str) -> str:
    """Text from the command line, which is to be stored."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{text!a} has bytes that are not UTF-8.", "Type it in a UTF-8 terminal.") from None
    return text


def _is_near(word: str, name: str) -> bool:
    """One is a part of the other, or they differ by a letter in four. A few common letters are not enough."""
    common = sum(block.size for block in difflib.SequenceMatcher(a=name, b=word).get_matching_blocks())
    longest = max(len(word), len(name))
    return word in name or name in word or longest - common <= max(1, longest // 4)
