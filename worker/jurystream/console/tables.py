"""The console's tables. A change here needs a step in migrations/versions/. Times are Unix seconds."""

from urllib.parse import unquote

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

WAITING, DECIDED, CLOSED = "waiting", "decided", "closed"  # closed: edited or deleted before its turn


class AnyText(TypeDecorator[str]):
    """For what comes from outside, since PostgreSQL refuses NUL."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("%", "%25").replace("\0", "%00")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and unquote(value)


metadata = MetaData()
Document = JSON(none_as_null=True)

# The last word on each post.
posts = Table(
    "posts",
    metadata,
    Column("key", AnyText, primary_key=True),
    Column("origin", Text),
    Column("action", Text),  # null once it is deleted, and before its label has come
    Column("case_id", Integer),
    Column("early_spread", Document),  # a distribution that came before its label, with its origin
    Column("seen_at", Double, nullable=False),
    Index("posts_by_case", "case_id", "seen_at"),
)

# One text of a post, for a moderator to decide on.
cases = Table(
    "cases",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key", AnyText, nullable=False, index=True),
    Column("first_revision", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # the last one with this text
    Column("at", Double, nullable=False),
    Column("lang", AnyText, nullable=False),
    Column("model", AnyText, nullable=False),
    Column("action", Text, nullable=False),
    Column("score", Double),
    Column("band", Integer, nullable=False),
    Column("chance", Double, nullable=False),
    Column("shown", Document, nullable=False),
    Column("spread", Document),
    Column("digest", Text),
    Column("earlier", Text),  # the decision on the text before this one
    Column("lane_id", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("claimed_by", Text, index=True),
    Column("claimed_until", Double, nullable=False),
    Column("decision_id", AnyText),
    Column("decided_at", Double),
    Column("removed_for", Text),  # the reasons, between spaces. Empty: it was kept
    Index("cases_in_line", "state", "lane_id", "id"),
    Index("cases_in_time", "state", "at"),
)

# All that a post's author wrote or sent. Erasing a text deletes its row.
contents = Table(
    "contents",
    metadata,
    Column("case_id", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False, index=True),
    Column("post", Document, nullable=False),
    Column("image", Document),
)

# Cases that no filter tells apart wait in one lane. So the next one is found in one step for each lane.
lanes = Table(
    "lanes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("rank", Integer, nullable=False),
    Column("lang", AnyText, nullable=False),
    Column("source", Text, nullable=False),
    Column("reasons", AnyText, nullable=False),
    Column("waiting", Integer, nullable=False),
)

skips = Table(
    "skips",
    metadata,
    Column("seat", Text, primary_key=True),
    Column("case_id", Integer, primary_key=True),
    Column("until", Double, nullable=False),
)

# Every decision in its order. Those that are not yet sent are the outbox.
decisions = Table(
    "decisions",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("decision_id", AnyText, nullable=False, unique=True),
    Column("key", AnyText, nullable=False, index=True),
    Column("case_id", Integer),
    Column("moderator", AnyText, nullable=False),
    Column("seat", Text, index=True),
    Column("message", Text, nullable=False),
    Column("sent", Boolean, nullable=False, index=True),
    Index("decisions_by_moderator", "moderator", "number"),
)

# How many posts were judged, with or without a case.
counts = Table(
    "counts",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("lang", AnyText, primary_key=True),
    Column("model", AnyText, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("band", Integer, primary_key=True),
    Column("posts", BigInteger, nullable=False),
)

# How far each partition is read. It moves in the transaction that stores what was read.
positions = Table(
    "positions",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("topic_id", Text, nullable=False),  # a topic that is made anew is read from its start
    Column("next", BigInteger, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("password_hash", Text, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("until", Double, nullable=False),
)
