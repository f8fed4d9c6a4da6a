"""A connection, with errors that are written for the user."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg2
from psycopg2 import extensions

from pqtap_model.errors import PqtapError, UsageError

Parameters = Sequence[object] | Mapping[str, object] | None

# A server that has gone silent must not hold up a campaign. A DSN's own values win.
_PATIENCE = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
# libpq would take a part of such a password for the host, the port or the database, and name it in errors.
_CUT_PASSWORD = re.compile(r"postgres(ql)?://[^/@]*:[^/@]*(/[^?]*|@[^?]*|/.*\?[^=]*)@", re.DOTALL)
# Run folders are the truth, so a commit need not wait for the disk. JIT would take longer than a view does.
_SESSION = """
set search_path = public; set timezone = UTC; set datestyle = ISO; set extra_float_digits = 1;
set synchronous_commit = off; set jit = off; set cursor_tuple_fraction = 1
"""


class RefusedError(UsageError):
    """The server is well, but does not accept this statement or its data."""


@dataclass(frozen=True)
class Database:
    """An open database, and the results folder that it is filled from."""

    connection: extensions.connection
    results: Path
    dsn: str = field(repr=False)
    private: bool
    """It holds this results folder and nothing else."""
    unloaded: dict[Path, str] = field(default_factory=dict)
    """What of the results folder could not be loaded when it last caught up, and why."""

    def query(self, sql: str, parameters: Parameters = None) -> list[dict[str, Any]]:
        """The rows of a statement, which takes `%s` or `%(name)s` for its parameters."""
        with self.cursor() as cursor:
            cursor.execute(sql, parameters)
            names = [column.name for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor] if names else []

    def column(self, sql: str, parameters: Parameters = None) -> list[Any]:
        """The first value of each row."""
        with self.cursor() as cursor:
            cursor.execute(sql, parameters)
            return [row[0] for row in cursor]

    @contextmanager
    def cursor(self) -> Iterator[extensions.cursor]:
        """A cursor whose errors become `RefusedError`, or `PqtapError` if the server is in trouble."""
        with _explained(), self.connection.cursor() as cursor:
            yield cursor

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Statements that take effect together or not at all."""
        with _explained(), self.connection:
            yield

    @property
    def writable(self) -> bool:
        """Whether this user may load runs."""
        may_insert = self.column("select has_table_privilege('store.runs', 'insert')") == [True]
        return may_insert and self.column("show transaction_read_only") == ["off"]

    def require_writable(self) -> None:
        """Stop a reader before anything is written to the results folder."""
        if not self.writable:
            raise UsageError("This database is read-only for you. Give --db with a role that may write.")


def open_connection(dsn: str, *, private: bool = False) -> extensions.connection:
    """Connect, in autocommit mode. Messages never repeat the DSN, which may hold a password."""
    if _CUT_PASSWORD.match(dsn):
        raise UsageError(
            "--db has a '/' or an '@' in its password.", "Write them as %2F and %40, or use PGPASSWORD."
        )
    try:
        given = extensions.parse_dsn(dsn)
    except psycopg2.Error:
        raise UsageError("--db is not a connection string, such as postgresql://user@host/name.") from None
    options: dict[str, Any] = {**_PATIENCE, "application_name": "pqtap", **given, "client_encoding": "UTF8"}
    if private and "PGHOSTADDR" in os.environ:
        options["hostaddr"] = ""  # It would win over the socket's folder.
    try:
        connection: extensions.connection = psycopg2.connect(**options)
    except psycopg2.Error as error:
        cause = str(error).strip().partition("\n")[0]
        remedy = (
            "Try `pqtap db stop`, and then `pqtap db rebuild`."
            if private
            else "Check --db or PQTAP_DB, and that the server runs."
        )
        raise PqtapError(f"Cannot reach the database: {cause}. {remedy}") from None
    connection.autocommit = True
    numbers = extensions.new_type(extensions.DECIMAL.values, "NUMBER", _number)
    extensions.register_type(numbers, connection)
    with _explained(), connection.cursor() as cursor:
        cursor.execute(_SESSION)
    return connection


def _number(text: str | bytes | None, _: object) -> int | float | None:
    if text is None:
        return None
    return int(text) if str(text).lstrip("-").isdecimal() else float(text)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except psycopg2.Error as error:
        cause = (error.diag.message_primary or str(error).strip().partition("\n")[0]).rstrip(".")
        # Classes 08, 53, 57, 58 and XX: connection, resources, shutdown, system and internal errors.
        lost = error.pgcode is None and isinstance(error, psycopg2.OperationalError | psycopg2.InterfaceError)
        if lost or (error.pgcode or "")[:2] in ("08", "53", "57", "58", "XX"):
            raise PqtapError(f"The database failed: {cause}.", _remedy(error.pgcode or "")) from None
        raise RefusedError(f"{cause}. {error.diag.message_hint or ''}".strip()) from None


def _remedy(code: str) -> str:
    if code == "53100":
        return "Its disk is full: make room."
    if code[:2] in ("58", "XX"):
        return "`pqtap db check` tells whether it is damaged, and `pqtap db rebuild` makes it anew."
    return "Repeat the command."
