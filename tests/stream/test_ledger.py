import asyncio
from unittest.mock import Mock

import pytest
from faust.types import TP
from hypothesis import given
from hypothesis import strategies as st

from jurystream.stream.batches import Entry, Fetched
from jurystream.stream.ledger import MOST_BYTES, MOST_BYTES_IN_LANES, Ledger, Run, SkippedRecordError
from jurystream.stream.notes import Note
from jurystream.stream.ownership import Ownership

FORUM = TP("forum", 0)


def begun():
    ledger = Ledger()
    ledger.begin({FORUM: Note(0)})
    return ledger


def fetch(ledger, offsets, size=1):
    records = [Fetched(FORUM, Entry(offset, size=size)) for offset in offsets]
    return ledger.fetched(Run(FORUM, ledger.pages[FORUM].end, records, max(offsets) + 1))


@given(st.lists(st.integers(0, 60), min_size=1, unique=True))
def test_the_commit_never_passes_an_unanswered_record_whatever_the_gaps_and_the_order(answering):
    ledger = begun()
    owed = {record.offset: record for record in fetch(ledger, sorted(answering)).records}
    for offset in answering:
        assert ledger.offsets() == {FORUM: min(owed)}
        ledger.settle(owed.pop(offset))
    assert ledger.offsets() == {FORUM: max(answering) + 1}
    assert ledger.records.total() == ledger.bytes.total() == 0


def test_posts_that_wait_in_a_lane_leave_room_for_others_up_to_a_limit():
    ledger, room = begun(), []
    for offset in range(MOST_BYTES_IN_LANES // MOST_BYTES + 1):
        [record] = fetch(ledger, [offset], MOST_BYTES).records
        ledger.entered_a_lane(record)
        room.append(ledger.has_room("forum"))
    assert room == [True] * offset + [False]
    for record in list(ledger.pages[FORUM].owed.values()):
        ledger.settle(record)
    fetch(ledger, [offset + 1], MOST_BYTES)
    assert not ledger.has_room("forum")


def test_an_answer_from_before_a_rebalance_settles_nothing():
    ledger = begun()
    old = fetch(ledger, [5])
    ledger.begin({FORUM: Note(5)})
    fetch(ledger, [5])
    ledger.settle(old.records[0])
    assert not ledger.arrived(old)
    assert ledger.offsets() == {FORUM: 5}


def test_records_that_faust_skips_are_noticed():
    ledger = begun()
    fetch(ledger, [1])
    with pytest.raises(SkippedRecordError, match="offset 1"):
        ledger.arrived(fetch(ledger, [2]))


def test_a_fetch_that_never_reached_the_ledger_is_noticed():
    with pytest.raises(SkippedRecordError, match="from offset 0 to 7"):
        begun().fetched(Run(FORUM, 7, [], 9))


def test_the_publisher_never_moves_the_position_under_a_fetch_from_before_a_rebalance(plain):
    member = Mock()
    ownership = Ownership(plain, member, Ledger())
    ownership.assigned(2, {FORUM})
    assert asyncio.run(ownership.writer()) is None
    assert not member.mock_calls


def test_a_few_large_records_use_up_their_own_topics_room_only():
    ledger = begun()
    fetch(ledger, range(4), MOST_BYTES // 4)
    assert not ledger.has_room("forum")
    assert ledger.has_room("tweets")


def handed_over(ledger):
    note = ledger.notes()[FORUM]
    ledger.begin({FORUM: Note.decode(note.offset, note.encode())})
    return note.encode()


@given(st.sets(st.integers(0, 40), min_size=1), st.data())
def test_each_next_owner_is_owed_just_what_is_unanswered(offsets, data):
    ledger, unanswered = begun(), set(offsets)
    for _ in range(4):
        for size in data.draw(st.lists(st.integers(1, 15), max_size=3)):
            if coming := [offset for offset in sorted(offsets) if offset >= ledger.pages[FORUM].end][:size]:
                fetch(ledger, coming)
            page = ledger.pages[FORUM]
            assert page.owed.keys() == {offset for offset in unanswered if offset < page.end}
            for record in [record for record in page.owed.values() if data.draw(st.booleans())]:
                ledger.settle(record)
                unanswered.remove(record.offset)
        handed_over(ledger)


def test_a_note_fits_the_broker_and_what_it_leaves_out_is_the_end():
    ledger = begun()
    for record in fetch(ledger, range(6000)).records[1::2]:
        ledger.settle(record)
    assert len(handed_over(ledger)) < 3600
    owed = [record.offset for record in fetch(ledger, range(6000)).records]
    assert owed == [*range(0, 1750, 2), *range(1750, 6000)]


def test_a_log_that_was_cut_back_has_nothing_answered():
    ledger = Ledger()
    ledger.begin({FORUM: Note(5, answered=[(6, 9)])})
    ledger.fetched(Run(FORUM, 5, [], 0))
    assert len(fetch(ledger, range(9)).records) == 9


def test_a_note_that_is_not_about_this_offset_names_only_the_writer():
    note = Note(5, "writer", "id", True, [(6, 9)])
    assert Note.decode(5, note.encode()) == note
    for text in note.encode(), "writer", "writer 1", "writer [2,null,null,[1]]":
        assert Note.decode(2, text) == Note(2, "writer")
