"""Moderators' accounts, and their sessions."""

import hashlib
import secrets
import time
from collections import OrderedDict
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, insert, select

from jurystream.console.database import Database, put
from jurystream.console.tables import accounts, sessions
from jurystream.errors import JurystreamError

SESSION = 12 * 3600  # seconds
SHORTEST_PASSWORD, LONGEST = 12, 256
TRIES, PAUSE = 5, 60  # after so many wrong passwords in a row, a name gets one try in so many seconds
NAMES_REMEMBERED = 10_000

_hasher = PasswordHasher()


class AccountError(JurystreamError):
    pass


@cache
def _nobodys_hash() -> str:
    """Checked for an unknown name, so that the time taken does not tell who has an account."""
    return _hasher.hash(secrets.token_hex())


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _plain(name: str) -> str:
    return name.strip().casefold()


class Accounts:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._failures: OrderedDict[str, tuple[int, float]] = (
            OrderedDict()
        )  # how many, and the last one's time

    def add(self, name: str, password: str) -> None:
        """For a name that is taken, this sets a new password and ends its sessions."""
        if not 0 < len(name := _plain(name)) <= LONGEST or not name.isprintable():
            raise AccountError(f"a name has 1 to {LONGEST} printable characters")
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST:
            raise AccountError(f"a password has {SHORTEST_PASSWORD} to {LONGEST} characters")
        account = {"name": name, "password_hash": _hasher.hash(password)}
        with self.database.writing() as connection:
            put(connection, accounts, [account])
            connection.execute(delete(sessions).where(sessions.c.name == name))

    def remove(self, name: str) -> None:
        with self.database.writing() as connection:
            if not connection.execute(delete(accounts).where(accounts.c.name == _plain(name))).rowcount:
                raise AccountError(f"there is no account named {name}")
            connection.execute(delete(sessions).where(sessions.c.name == _plain(name)))

    def names(self) -> list[str]:
        with self.database.reading() as connection:
            return sorted(connection.scalars(select(accounts.c.name)))

    def sign_in(self, name: str, password: str) -> str:
        """A new session's token. For one caller at a time."""
        name = _plain(name)[: LONGEST + 1]
        with self.database.reading() as connection:
            known = connection.scalar(select(accounts.c.password_hash).where(accounts.c.name == name))
        failures, last = self._failures.get(name, (0, 0.0))
        if failures >= TRIES and time.time() < last + PAUSE:
            raise AccountError("Too many wrong passwords. Wait a minute, and try again.")
        self._failures.pop(name, None)
        try:
            _hasher.verify(known or _nobodys_hash(), password)
        except VerificationError:
            self._failures[name] = failures + 1, time.time()
            if len(self._failures) > NAMES_REMEMBERED:
                self._failures.popitem(last=False)
            raise AccountError("The name or the password is wrong.") from None
        token = secrets.token_urlsafe(32)
        with self.database.writing() as connection:
            connection.execute(insert(sessions).values((_hashed(token), name, time.time() + SESSION)))
        return token

    def signed_in(self, token: str) -> str | None:
        live = sessions.c.token_hash == _hashed(token), sessions.c.until > time.time()
        with self.database.reading() as connection:
            return connection.scalar(select(sessions.c.name).where(*live))

    def sign_out(self, token: str) -> None:
        with self.database.writing() as connection:
            connection.execute(delete(sessions).where(sessions.c.token_hash == _hashed(token)))
