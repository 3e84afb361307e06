"""Each folder in releases/ has messages as that release's own classes wrote them. They stay as they are."""

import json
from pathlib import Path

import jsonschema
import pytest

from jurystream.messages import DeadLetter, Distribution, Label, Post
from jurystream.schemas import schemas

KINDS = {"post": Post, "label": Label, "distribution": Distribution, "dead-letter": DeadLetter}
RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", KINDS)
def test_a_releases_messages_fit_todays_schema_and_open_whole(release, kind):
    lines = (release / f"{kind}.jsonl").read_text(encoding="utf-8").splitlines()
    assert lines
    for line in lines:
        message = json.loads(line)
        jsonschema.validate(message, json.loads(schemas()[f"{kind}.json"]))
        assert KINDS[kind].model_validate_json(line).model_dump(include=set(message)) == message


def test_todays_dead_letters_have_every_field_that_a_release_wrote():
    letter = DeadLetter(cause="not JSON", topic="posts", partition=0, offset=0).model_dump()
    for release in RELEASES:
        assert json.loads((release / "dead-letter.jsonl").read_text().splitlines()[0]).keys() <= letter.keys()
