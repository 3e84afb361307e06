"""The decisions that stand, with their posts, for `replay`, `calibrate` and `train`."""

import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row, func, select

from jurystream.console.database import Database
from jurystream.console.tables import cases, contents, decisions

AT_ONCE = 50  # rows, each of which may hold a picture
POST_FIELDS = ("text", "parent", "format", "image_url")


class Export:
    """JSON Lines. `erased` counts the decisions that are left out, since their text is gone."""

    def __init__(self, database: Database) -> None:
        self.database, self.written, self.erased = database, 0, 0

    def __iter__(self) -> Iterator[str]:
        """A page at a time, so that no reader holds on to erased text."""
        stands = (cases.c.id == decisions.c.case_id) & (cases.c.decision_id == decisions.c.decision_id)
        query = (
            select(*decisions.c["number", "message"], *cases.c["action", "chance", "earlier", "lane_id"])
            .add_columns(*contents.c["post", "image"])
            .select_from(decisions)
            .join(cases, stands)
            .outerjoin(contents, contents.c.case_id == cases.c.id)
            .order_by(decisions.c.number)
            .limit(AT_ONCE)
        )
        last, reached = 0, self._reached()
        while True:
            with self.database.reading() as connection:
                if not (rows := connection.execute(query.where(decisions.c.number > last)).all()):
                    return
            last, whole = rows[-1].number, [row for row in rows if row.post]
            self.written, self.erased = self.written + len(whole), self.erased + len(rows) - len(whole)
            yield "".join(_line(row, reached.get(row.lane_id) or 1) for row in whole)

    def _reached(self) -> dict[int, float]:
        """The share of each lane that is decided. In a backlog, held posts would else weigh too much."""
        query = select(cases.c.lane_id, func.count(cases.c.decision_id), func.count()).select_from(cases)
        query = query.join(contents, contents.c.case_id == cases.c.id).group_by(cases.c.lane_id)
        with self.database.reading() as connection:
            return {lane: decided / total for lane, decided, total in connection.execute(query)}


def _line(row: Row[Any], reached: float) -> str:
    """Another tool's decision does not know how its post was sampled."""
    sampled = {"action": row.action, "reopened": bool(row.earlier), "sample_chance": row.chance * reached}
    post = {name: row.post[name] for name in POST_FIELDS if name in row.post}
    if row.image:
        post["image"] = row.image
    return json.dumps(json.loads(row.message) | sampled | post) + "\n"
