"""Copies the README's headline numbers from the macros of `make paper`'s report.

A headline is a link such as `[153][handshake]`, whose definition has a macro's key and name as its title.
"""

import re
import sys
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def quoted(page: str, macros: str) -> str:
    """The page, with each headline's text replaced by its macro's value."""
    values = {
        f"{key} {name}": value.replace("$-$", "\N{MINUS SIGN}").replace("\\%", "%")
        for key, name, value in re.findall(r"^\\pqtapdefine{(.*?)}{(.*?)}{(.*)}$", macros, re.MULTILINE)
    }
    for link, macro in re.findall(r'^\[(\S+)\]: \S+ "(.*)"$', page, re.MULTILINE):
        if macro not in values:
            sys.exit(f"The report has no macro {macro}. Run `make paper PAPER=today`.")
        page = re.sub(rf"[^\]\[]+(?=\]\[{link}\])", values[macro], page)
    return page


if __name__ == "__main__":
    (report,) = sys.argv[1:]
    macros = Path(report, "macros.tex").read_text(encoding="utf-8")
    README.write_text(quoted(README.read_text(encoding="utf-8"), macros), encoding="utf-8")
