"""A key counts as an id only where the topic's posts bear that out."""

import pytest

from jurystream.events.keying import WINDOW, Keying
from tests.events.reading import outcome, reading


def topic(keys, keying=None, **settings):
    """After posts with the ids 0, 1, … and these keys."""
    read = reading(keying or Keying(), **settings)
    for number, key in enumerate(keys):
        assert read({"id": number, "text": "a"}, key).post
    return read


def fates(read, key):
    return outcome(read(b"torn", key)), outcome(read(None, key))


@pytest.mark.parametrize("form", [int, str, lambda number: {"id": number}])
@pytest.mark.parametrize("settings", [{}, {"forum_mapping": "{id: id, text: text}"}])
def test_the_key_of_a_story_or_a_user_touches_no_post(form, settings):
    assert fates(topic(map(form, range(20)), **settings), form(7)) == ("fault 7", "delete 7")
    read = topic((form(number // 5) for number in range(20)), **settings)
    assert fates(read, form(7)) == fates(read, form(0)) == ("fault None", "fault None")
    assert "keys are not the ids" in read(None, form(7)).fault
    assert outcome(read({"id": 9, "text": ["a"]}, form(7))) == "fault 9"


@pytest.mark.parametrize("keys", [[], [None] * 20])
def test_a_topic_that_shows_nothing_bears_nothing_out_unless_it_did_earlier(keys):
    assert fates(topic(keys), 7) == ("fault None", "fault None")
    keying = Keying()
    keying.earlier = True
    assert fates(topic(keys, keying), 7) == ("fault 7", "delete 7")
    assert fates(topic([5], keying), 7) == ("fault None", "fault None")


def test_a_stray_key_spoils_only_itself():
    read = topic([*range(20), 3])
    assert (outcome(read(None, 7)), outcome(read(None, 3))) == ("delete 7", "fault None")


def test_a_producer_may_change_its_keys():
    assert outcome(topic([*["story"] * WINDOW, *range(WINDOW, 2 * WINDOW)])(None, 7)) == "delete 7"
    assert outcome(topic([*range(10 * WINDOW), *["story"] * 20])(None, 7)) == "fault None"
