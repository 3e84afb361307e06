"""The rule that says which record is the last word on a post."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.stream.last_word import HEADER, LastWords, Origin, is_stale


def post(revision, time, partition=0):
    return Origin(revision, True, time, partition, offset=time)


def deletion(floor, time, partition=0):
    return Origin(floor, False, time, partition, offset=time)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        pytest.param(post(1, 9), post(2, 5), id="a retry"),
        pytest.param(post(1, 9, 1), post(2, 5), id="a retry on another partition"),
        pytest.param(post(0, 5), post(0, 9), id="an edit with no revision"),
        pytest.param(post(0, 5, 1), post(0, 9), id="and on another partition"),
        pytest.param(post(3, 5), deletion(0, 9, 1), id="a deletion that overtakes its post"),
        pytest.param(post(1, 9), deletion(2, 5), id="a retry after the deletion"),
        pytest.param(deletion(2, 5), post(2, 9), id="a post that is restored"),
        pytest.param(deletion(2, 5), post(0, 9), id="a post that begins again"),
    ],
)
def test_the_newer_record_wins_whichever_comes_first(older, newer):
    assert is_stale(older, newer)
    assert not is_stale(newer, older)
    assert not is_stale(newer, newer)


def test_neither_a_slow_clock_nor_a_topic_that_was_made_anew_hides_an_edit():
    held = Origin(0, True, 1000, 0, 50)
    assert not is_stale(held._replace(timestamp=900, offset=51), held)
    assert not is_stale(held._replace(timestamp=2000, offset=0), held)


@given(st.lists(st.tuples(st.sampled_from([0, 1, None]), st.integers(0, 2)), min_size=1), st.data())
def test_the_last_word_is_the_same_in_any_order_and_with_duplicates(steps, data):
    origins, revision = [], 0
    for time, (rise, partition) in enumerate(steps):
        if rise is None:
            origins.append(deletion(data.draw(st.integers(0, revision)), time, partition))
        else:
            origins.append(post(revision := revision + rise, time, partition))
    words = LastWords()
    shuffled = data.draw(st.permutations(origins * 2))
    assert [origin for origin in shuffled if words.accept("key", origin)][-1] == origins[-1]


def test_the_header_is_json_and_a_record_without_one_is_taken_as_it_comes():
    origin = deletion(2**63 - 1, 5)
    assert json.loads(origin.encode()) == origin._asdict()
    assert Origin.of([("traceparent", b""), (HEADER, origin.encode())]) == origin
    assert Origin.of(None) is Origin.of([(HEADER, b"{}")]) is Origin.of([(HEADER, None)]) is None
    assert not is_stale(None, origin)
    assert not is_stale(origin, None)


def test_only_the_latest_keys_are_remembered():
    words = LastWords(most=2)
    for key in "abac":
        words.accept(key, post(2, 5))
    assert [words.accept(key, post(1, 9)) for key in "acb"] == [False, False, True]
