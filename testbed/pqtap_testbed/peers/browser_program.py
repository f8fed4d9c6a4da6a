"""A real browser as the client. `pqtap-wire adapt browser` drives it."""

from dataclasses import dataclass

from pqtap_model.errors import UsageError
from pqtap_testbed.peers.peer import Assignment
from pqtap_testbed.peers.program import Program
from pqtap_testbed.peers.protocol import Options, keylog, words
from pqtap_testbed.seams.node import Node


@dataclass(frozen=True)
class BrowserProgram(Program):
    """Its file has the table [browser]."""

    def check(self, node: Node, *, profiled: bool = False) -> None:
        """Refuse a node that lacks it, and a profile."""
        name, browser = self.file.name, self.file.browser
        assert browser
        if profiled:
            raise UsageError(
                f"{name} cannot be profiled: it has no symbols, and most of its work is not the handshake.",
                "Leave --profile out, or profile the server with `--set hello=browser` in its place.",
            )
        try:
            super().check(node)
        except UsageError as error:
            if not browser.package:
                raise
            remedy = f"Install Debian's there, with `sudo apt-get install {browser.package}`."
            raise UsageError(error.cause, remedy) from None

    def _role(self, node: Node, assignment: Assignment) -> list[str]:
        assert self.file.browser
        asked, host = assignment.configuration, assignment.credentials.host or "server.test"
        options: Options = {
            "engine": self.file.browser.engine,
            "url": f"https://{f'[{host}]' if ':' in host else host}:{assignment.port}/",
            "page-bytes": asked.page_bytes,
            "resume": asked.resumes,
            "quic": asked.transport == "quic",
            "keylog": asked.transport == "quic" and keylog(node, assignment),
        }
        return ["browser", *words(options)]
