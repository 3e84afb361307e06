"""Whether a topic's keys are its posts' ids. They may as well be those of stories or of users."""

from collections import deque

from jurystream.events.event import Event

WINDOW = 100  # posts
MOST_STRAYS = 0.1  # the share of them that may have another key, such as a test that was typed by hand


class Keying:
    """What a topic's latest posts show."""

    def __init__(self) -> None:
        self.earlier: bool | None = None  # what was known before, which counts until a post is seen
        self._strays: deque[str | None] = deque(maxlen=WINDOW)  # a key's id, where it was not the post's

    def learn(self, event: Event) -> None:
        if event.id is not None and event.key_id is not None:
            self._strays.append(None if event.key_id == event.id else event.key_id)

    def forget(self) -> None:
        self.earlier = None
        self._strays.clear()

    @property
    def seen(self) -> int:
        return len(self._strays)

    @property
    def by_id(self) -> bool | None:
        if not self._strays:
            return self.earlier
        return self.seen - self._strays.count(None) <= MOST_STRAYS * self.seen

    def named(self, event: Event) -> Event:
        """A record that holds no id gets that of its key, if the topic's posts bear that out."""
        if not event.rests_on_its_key:
            return event
        if self.by_id and event.key_id not in self._strays:
            return event._replace(id=event.key_id)
        if event.fault:
            return event
        doubt = (
            "no post shows that this topic's keys are" if self.by_id is None else "this topic's keys are not"
        )
        return event._replace(
            fault=f"a deletion needs the post's id as its key: {doubt} the ids of its posts"
        )
