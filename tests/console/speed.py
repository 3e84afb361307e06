"""`python -m tests.console.speed`: the console's speed with a million posts waiting.

It uses a SQLite file of its own, or the empty database that JURYSTREAM_DATABASE names.
"""

import itertools
import random
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import requests
from sqlalchemy import Integer, Text, cast, func, insert, literal, select, true, update

from jurystream.console import tables
from jurystream.console.database import Database
from jurystream.messages import Post
from jurystream.servers.console import LocalConsole
from jurystream.servers.kafka import LocalKafka
from jurystream.settings import Settings
from jurystream.stream.clients import Sender, create_topics
from jurystream.stream.last_word import HEADER, Origin
from tests.console.feed import Feed, label_of

STORED, SEEDS = 1_000_000, 100
TEXT = "A comment of a usual length, with a second sentence. " * 4


def fill(feed):
    """A hundred cases come in as usual, and the database copies them."""
    kinds = itertools.cycle(itertools.product(["review", "hold"], ["de", "en", "es"], ["forum", "tweets"]))
    feed.take(
        *(
            feed.word(str(n), a, TEXT, lang=x, source=s)
            for n, (a, x, s) in zip(range(SEEDS), kinds, strict=False)
        )
    )
    copies = select(cast(literal(1), Integer).label("number")).cte(recursive=True)
    copies = copies.union_all(select(copies.c.number + 1).where(copies.c.number < STORED // SEEDS - 1))
    with feed.database.writing() as connection:
        for table, number in (tables.cases, "id"), (tables.contents, "case_id"), (tables.posts, "case_id"):
            changed = {number: table.c[number] + SEEDS * copies.c.number}
            if "key" in table.c:
                changed["key"] = table.c.key + "-" + cast(copies.c.number, Text)
            rows = select(*(changed.get(x.name, x) for x in table.c)).select_from(copies.join(table, true()))
            connection.execute(insert(table).from_select(table.c.keys(), rows))
        connection.execute(update(tables.lanes).values(waiting=tables.lanes.c.waiting * (STORED // SEEDS)))


def produce(settings, first, count, flagged):
    sender, rng = Sender(settings), random.Random(0)
    for number in range(first, first + count):
        post, partition = Post(id=f"new-{number}", text=TEXT), number % settings.partitions
        sender.send(settings.forum_topic, post.id.encode(), post.encode(), partition=partition)
        label = label_of(post, "review" if rng.random() < flagged else "allow")
        origin = Origin(0, True, 1, partition, number // settings.partitions)
        sender.send(
            settings.labels_topic,
            label.key.encode(),
            label.model_dump_json(),
            headers={HEADER: origin.encode()},
        )
    sender.flush()


def counted(database):
    with database.reading() as connection:
        return connection.scalar(select(func.sum(tables.counts.c.posts)))


def moderate(url, going_on):
    """Milliseconds from a decision to the next post's page."""
    times = []
    with requests.Session() as session:
        session.trust_env = False
        page = session.get(url).text
        while going_on(len(times)):
            number, began = re.search(r'name="post" value="(\d+)"', page)[1], time.perf_counter()
            page = session.post(
                url, {"post": number, "keep": ""}, headers={"Origin": url.partition("/?")[0]}
            ).text
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(0.05)
    return "median {:.0f} ms, 95th percentile {:.0f} ms, most {:.0f} ms".format(
        *np.percentile(times, [50, 95, 100])
    )


def main(folder):
    settings = Settings.load(data_dir=folder, console_port=0)
    with Database(settings) as database, LocalKafka(folder, settings.cache_dir) as kafka:
        kafka.grace = 0
        settings = create_topics(settings.but(kafka=kafka.address))
        fill(Feed(database, settings))
        first = 0
        for count, flagged in (60_000, 0.02), (18_000, 1):
            produce(settings, first, count, flagged)
            before, first = counted(database), first + count
            with LocalConsole(settings, folder / "console.log") as console:
                while (start := counted(database)) == before:
                    time.sleep(0.01)
                began = time.perf_counter()
                waits = moderate(console.url, lambda _, end=before + count: counted(database) < end)
                rate = (before + count - start) / (time.perf_counter() - began)
                print(f"a backlog with {flagged:.0%} flagged: {rate:.0f} posts a second; next post: {waits}")
                if flagged == 1:
                    print("no backlog:", moderate(console.url, lambda done: done < 100))
                    print(
                        "with filters:",
                        moderate(f"{console.url}/?lang=es&source=tweets", lambda done: done < 50),
                    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="jurystream-") as scratch:
        main(Path(scratch))
