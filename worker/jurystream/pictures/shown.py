"""What a post's pictures add to it: their words, prepared as any text is, and a box for each passage."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from jurystream.messages import MAX_TEXT, Action, Evidence, Picture, Post
from jurystream.model.sight import Sight, UnreadError
from jurystream.model.text import Passage, prepare
from jurystream.model.text.passages import LONGEST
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


class Words(NamedTuple):
    span: tuple[int, int]  # in the recognised text
    passage: Passage
    quoted: bool


def is_slow(post: Post, settings: JudgingSettings) -> bool:
    """Whether it has a picture that will be fetched or read."""
    found = references(post) if settings.pictures else ()
    return any(not each.is_address or allowed(each.value, settings.image_urls) for each in found)


async def shown_by(found: Sequence[Reference], settings: JudgingSettings, look: Look) -> Shown | None:
    if not settings.pictures or not found:
        return None
    pictures, passages, quoted, evidence = [], [], [], []
    texts: list[str] = []
    for number, reference in enumerate(found):
        try:
            if number == MAX_PICTURES:
                raise UnreadError("not_read", f"the post has more than {MAX_PICTURES} pictures")
            sight = await look(await bytes_of(reference, settings))
            if sum(map(len, texts)) + len(sight.text) > MAX_TEXT:
                raise UnreadError("too_large", f"the post's pictures hold more than {MAX_TEXT} characters")
        except UnreadError as error:
            sight = error.sight
        words = _words_of(sight.text)
        status = sight.fault or ("read" if words else "no_words")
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
        passages += [each.passage for each in words]
        quoted += [each.quoted or reference.quoted for each in words]
        evidence += [_evidence(number, sight, *each.span) for each in words]
    least = settings.unread_action if any(picture.unread for picture in pictures) else "allow"
    return Shown(pictures, texts, passages, quoted, evidence, least)


async def bytes_of(reference: Reference, settings: JudgingSettings) -> bytes:
    if reference.is_address:
        return await fetch(reference.value, settings.image_urls, settings.image_timeout)
    return reference.decoded()


def _words_of(text: str) -> list[Words]:
    """A meme's sentence often runs from its top to its bottom, so a short text is also read as one line."""
    words = _prepared(text)
    if "\n" in text and len(text) <= LONGEST and not any(each.quoted for each in words):
        known = {each.passage.text for each in words}
        words += [each for each in _prepared(text.replace("\n", " ")) if each.passage.text not in known]
    return sorted(words, key=lambda each: each.span)


def _prepared(text: str) -> list[Words]:
    prepared = prepare(text)
    flagged = zip(prepared.passages, quoted_flags(text, prepared), strict=True)
    return [Words(prepared.span(passage), passage, quoted) for passage, quoted in flagged]


def _evidence(picture: int, sight: Sight, start: int, end: int) -> Evidence:
    """The box around the passage's lines, in the frame where it begins."""
    places = [place for place in sight.places if place.start < end and start < place.end] or sight.places
    left, top, right, bottom = zip(*(x.box for x in places if x.frame == places[0].frame), strict=True)
    box = min(left), min(top), max(right), max(bottom)
    return Evidence(start=0, end=0, picture=picture, frame=places[0].frame, box=box)
