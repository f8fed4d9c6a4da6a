"""Other people's and other programs' text, made safe to show and to store."""

import re

# Control characters, and those that reverse the order in which a line is shown.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HEX = re.compile(r"[\da-f]{42,}")
_SECRET = re.compile(
    r"""
    # PEM, also if its start or its end was cut off
      -----BEGIN[ A-Z0-9]*PRIVATE\ KEY-----.*?(?:-----END[ A-Z0-9]*-----|\Z)
    | (?<![\w+/=])(?:[\w+/=]++\s++){1,4}+-----END[ A-Z0-9]*PRIVATE\ KEY-----
    | (?<![\w+/-])(?P<base64>[\w+/-]{40,}+(?:\s++[A-Za-z\d+/]{16,}+)*+=*)
    # more hex than a commit's name or an IPv6 address has
    | \b(?:0x)?[\da-fA-F]{2}(?:[:,]?\s*+(?:0x)?[\da-fA-F]{2}){20,}+
    | \b[\da-fA-F]{2}(?::\s*+[\da-fA-F]{2}){8,}+
    # a line of a dump, and bytes in decimal
    | \b(?:(?:[\da-fA-F]{2}){1,2}[ -]{1,2}){8}[^\n]*+
    | \b\d{1,3}(?:,?\s++\d{1,3}|,\d{1,3}){23,}+
    # raw bytes
    | \S{0,16}?\ufffd(?:[^\ufffd]{0,16}+\ufffd){3,}+\S*+
    """,
    re.VERBOSE | re.DOTALL,
)


def one_line(text: str) -> str:
    r"""With each control character spelled out, as in `\x1b` and `\n`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def printable(text: str) -> str:
    """The same, but line breaks and tabs stay."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in "\n\t" else one_line(found[0]), text)


def without_secrets(output: str) -> str:
    """What a program printed, without all that may be a key: PEM, base64, hex or raw bytes."""
    return _SECRET.sub(_withheld, output)


def _withheld(found: re.Match[str]) -> str:
    """Two in five characters of base64 are capitals, and few of a path's or a name's."""
    if (word := found["base64"]) and 5 * sum(map(str.isupper, word)) < len(word):
        return _HEX.sub("[withheld]", found[0])
    return "[withheld]"
