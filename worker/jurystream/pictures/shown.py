"""What a post's pictures add to it: their words, prepared as any text is, and a box for each passage."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from jurystream.messages import MAX_TEXT, Action, Evidence, Picture, Post
from jurystream.model.sight import Sight, UnreadError
from jurystream.model.text import Passage, prepare
from jurystream.model.text.quotes import quoted_flags
from jurystream.pictures.fetching import allowed, fetch
from jurystream.pictures.finding import MAX_PICTURES, Reference, references
from jurystream.settings.judging import JudgingSettings

Look = Callable[[bytes], Awaitable[Sight]]


class Shown(NamedTuple):
    pictures: Sequence[Picture] = ()
    texts: Sequence[str] = ()  # for each picture
    passages: Sequence[Passage] = ()
    quoted: Sequence[bool] = ()  # for each passage
    evidence: Sequence[Evidence] = ()  # likewise
    least: Action = "allow"  # the mildest action that the post can get


def is_slow(post: Post, settings: JudgingSettings) -> bool:
    """Whether it has a picture that will be fetched or read."""
    found = references(post) if settings.pictures else ()
    return any(not each.is_address or allowed(each.value, settings.image_urls) for each in found)


async def shown_by(post: Post, settings: JudgingSettings, look: Look) -> Shown | None:
    if not settings.pictures or not (found := references(post)):
        return None
    pictures, texts, passages, quoted, evidence = [], [], [], [], []
    for number, reference in enumerate(found):
        try:
            if number == MAX_PICTURES:
                raise UnreadError("not_read", f"the post has more than {MAX_PICTURES} pictures")
            sight = await look(await bytes_of(reference, settings))
            if sum(map(len, texts)) + len(sight.text) > MAX_TEXT:
                raise UnreadError("too_large", f"the post's pictures hold more than {MAX_TEXT} characters")
        except UnreadError as error:
            sight = error.sight
        prepared = prepare(sight.text)
        status = sight.fault or ("read" if prepared.passages else "no_words")
        pictures.append(
            Picture(
                field=reference.field,
                status=status,
                cause=sight.cause,
                width=sight.width,
                height=sight.height,
            )
        )
        texts.append(sight.text)
        passages += prepared.passages
        quoted += quoted_flags(sight.text, prepared)
        evidence += [_evidence(number, sight, *prepared.span(passage)) for passage in prepared.passages]
    least = settings.unread_action if any(picture.unread for picture in pictures) else "allow"
    return Shown(pictures, texts, passages, quoted, evidence, least)


async def bytes_of(reference: Reference, settings: JudgingSettings) -> bytes:
    if reference.is_address:
        return await fetch(reference.value, settings.image_urls, settings.image_timeout)
    return reference.decoded()


def _evidence(picture: int, sight: Sight, start: int, end: int) -> Evidence:
    """The box around the passage's lines, in the frame where it begins."""
    places = [place for place in sight.places if place.start < end and start < place.end] or sight.places
    left, top, right, bottom = zip(*(x.box for x in places if x.frame == places[0].frame), strict=True)
    box = min(left), min(top), max(right), max(bottom)
    return Evidence(start=0, end=0, picture=picture, frame=places[0].frame, box=box)
