import asyncio
from unittest.mock import Mock

import pytest
from faust.types import TP
from hypothesis import given
from hypothesis import strategies as st

from jurystream.stream.batches import Entry, Fetched
from jurystream.stream.ledger import MOST_BYTES, Ledger, Run, SkippedRecordError
from jurystream.stream.ownership import Ownership

FORUM = TP("forum", 0)


def begun():
    ledger = Ledger()
    ledger.begin({FORUM: 0})
    return ledger


def fetch(ledger, offsets, size=1):
    records = [Fetched(FORUM, Entry(offset, size=size)) for offset in offsets]
    run = Run(FORUM, ledger.pages[FORUM].end, records, max(offsets) + 1)
    ledger.fetched(run)
    return run


@given(st.lists(st.integers(0, 60), min_size=1, unique=True))
def test_the_commit_never_passes_an_unanswered_record_whatever_the_gaps_and_the_order(answering):
    ledger = begun()
    owed = {record.offset: record for record in fetch(ledger, sorted(answering)).records}
    for offset in answering:
        assert ledger.offsets() == {FORUM: min(owed)}
        ledger.settle(owed.pop(offset))
    assert ledger.offsets() == {FORUM: max(answering) + 1}
    assert ledger.records.total() == ledger.bytes.total() == 0


def test_an_answer_from_before_a_rebalance_settles_nothing():
    ledger = begun()
    old = fetch(ledger, [5])
    ledger.begin({FORUM: 5})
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
