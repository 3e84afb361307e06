"""What a label and its post become for a moderator, and the lanes in which they wait."""

import hashlib
import json
from collections import Counter
from typing import Any

from sqlalchemy import Connection, insert, select, update

from jurystream.console import reasons
from jurystream.console.tables import WAITING, cases, lanes
from jurystream.messages import Evidence, Label, Post
from jurystream.model.manifest import SEXISM
from jurystream.model.text import prepare
from jurystream.schemes.binary import THREAT

Row = dict[str, Any]

DAY = 86_400
BANDS = 20  # of the score. A post is in the band BANDS if it is flagged whatever its score
UNSCORED, EMPTY = -1, -2  # the bands of allowed posts with no score
ORDINARY_RANK = 2  # held threats have 0, and other held posts and threats 1


def band_of(label: Label) -> int:
    if label.action != "allow" and (label.score is None or reasons.to_look_for(label, []) != [SEXISM]):
        return BANDS
    if label.score is None:
        return EMPTY if label.status == "empty" else UNSCORED
    return min(int(label.score * BANDS + 1e-9), BANDS - 1)


def is_drawn(key: str, share: float) -> bool:
    """By the key, so that neither an edit nor a record that comes twice gets a second draw."""
    return int.from_bytes(hashlib.sha256(f"audit {key}".encode()).digest()[:7]) < share * 2**56


def digest_of(post: Post) -> str:
    return hashlib.sha256(json.dumps([post.text, post.image, post.image_url]).encode()).hexdigest()


def shown(label: Label, post: Post | None, act_on: list[str]) -> Row:
    """What the queue says of a post. Nothing in it tells an allowed post from one that is to be reviewed."""
    kinds, evidence = label.kinds or {}, label.evidence
    if post and not evidence and label.action == "allow" and label.score is not None:
        evidence = _longest_passage(post)
    return {
        "reasons": reasons.to_look_for(label, act_on),
        "kind": max(kinds, key=kinds.__getitem__, default=None),
        "status": label.status,
        "evidence": evidence and evidence.model_dump(),
        "pictures": [picture.model_dump() for picture in label.pictures],
    }


def _longest_passage(post: Post) -> Evidence | None:
    prepared = prepare(post.text, post.format == "html")
    spans = [prepared.span(passage) for passage in prepared.passages]
    start, end = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    return Evidence(start=start, end=end) if end else None


def rank_of(label: Label, looked_for: list[str]) -> int:
    sexist_threat = label.action != "allow" and (label.kinds or {}).get(THREAT, 0) >= 0.5
    return ORDINARY_RANK - (label.action == "hold") - (THREAT in looked_for or sexist_threat)


class Lanes:
    """Within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.ids = {tuple(row[1:5]): row.id for row in connection.execute(select(lanes))}

    def of(self, label: Label, looked_for: list[str]) -> int:
        lane = rank_of(label, looked_for), label.lang or "", label.source, " ".join(looked_for)
        if lane not in self.ids:
            self.ids[lane] = len(self.ids) + 1
            self.connection.execute(insert(lanes).values((self.ids[lane], *lane, 0)))
        return self.ids[lane]


def count_waiting(connection: Connection, changes: Counter[int]) -> None:
    for lane, change in changes.items():
        if change:
            connection.execute(
                update(lanes).where(lanes.c.id == lane).values(waiting=lanes.c.waiting + change)
            )


def move(connection: Connection, case: Any, state: str, **values: Any) -> None:
    """Change a stored case's state, and keep its lane's count true."""
    connection.execute(update(cases).where(cases.c.id == case.id).values(state=state, **values))
    count_waiting(connection, Counter({case.lane_id: (state == WAITING) - (case.state == WAITING)}))
