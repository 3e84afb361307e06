"""Whether pictures are read, and from where they may be fetched."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl
from pydantic_settings import NoDecode

from jurystream.settings.kinds import Group, as_list


def _prefix(given: str) -> str:
    try:
        url = HttpUrl(given)
    except ValueError:
        raise ValueError("must begin with https:// or http:// and a host") from None
    if url.username or url.password or url.query or url.fragment or "*" in given:
        raise ValueError("must be a host and a folder, with no user, query or wildcard")
    return str(url)


Prefixes = Annotated[list[Annotated[str, AfterValidator(_prefix)]], NoDecode, BeforeValidator(as_list)]


class PictureSettings(Group):
    pictures: bool = Field(True, description="Read the words in pictures. false: judge a post's text alone.")
    image_urls: Prefixes = Field([], description="The prefixes under which pictures are fetched.")
    image_timeout: float = Field(10, gt=0, description="Seconds to fetch one picture.")
