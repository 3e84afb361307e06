"""SQLite or PostgreSQL, with one writer at a time on both."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from jurystream.errors import JurystreamError
from jurystream.settings import Settings, SettingsError

WRITERS_LOCK = 0x6A757279
PATIENCE = 30  # seconds, for the other writer
PRAGMAS = ("journal_mode = WAL", "secure_delete = ON")  # the second overwrites what is erased


class DatabaseError(JurystreamError):
    pass


def url_of(settings: Settings) -> URL:
    if not settings.database:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        return URL.create("sqlite", database=str(settings.data_dir / "console.db"))
    try:
        url = make_url(settings.database.get_secret_value())
    except (exc.ArgumentError, ValueError):
        url = URL.create("none")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise SettingsError(
        "database must be like postgresql://user:password@host/name or sqlite:////folder/file"
    )


class Database:
    """Opening one brings its tables up to date."""

    def __init__(self, settings: Settings) -> None:
        url = url_of(settings)
        self.is_sqlite = url.drivername == "sqlite"
        self._turn = threading.Lock()
        if self.is_sqlite:
            Path(str(url.database)).touch(0o600)
            self.engine = create_engine(url, hide_parameters=True, connect_args={"timeout": PATIENCE})
            event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            options = {"connect_timeout": 10, "client_encoding": "utf8"}
            self.engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=options)
        config = Config()
        config.set_main_option("script_location", "jurystream.console:migrations")
        with self.writing() as config.attributes["connection"]:
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise DatabaseError("a later release of jurystream has written this database") from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:  # its later lines can quote a row
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseError(f"the console's database: {cause}") from None

    @contextmanager
    def writing(self, lasting: bool = True) -> Iterator[Connection]:
        """A transaction that no other writer overlaps, in this process or another.

        Unless it is `lasting`, nobody waits for the disk, so a power cut may undo it as a whole.
        """
        with self._turn, self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if lasting else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})")
                if not lasting:
                    connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            yield connection
            connection.commit()

    def forget(self) -> None:
        """Leave no copy of erased text in SQLite's log. PostgreSQL does that as it vacuums."""
        if self.is_sqlite:
            with self._turn, self.reading() as connection:
                connection.exec_driver_sql(
                    "PRAGMA busy_timeout = 20"
                )  # a long reader must not hold up writers
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {PATIENCE * 1000}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `writing` begins its transactions itself
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def put(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], adding: bool = False
) -> None:
    """Insert whole rows. Where a key is taken, replace that row's values, or add to them."""
    if rows:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        values = {
            column.name: column + insert.excluded[column.name] if adding else insert.excluded[column.name]
            for column in table.columns
            if not column.primary_key
        }
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values), rows)
