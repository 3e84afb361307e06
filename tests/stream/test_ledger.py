from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.stream.ledger import MOST_BYTES, Ledger, SkippedRecordError


def fetch(ledger, offsets, value=b"x"):
    messages = [
        SimpleNamespace(tp="tp", topic="t", partition=0, offset=at, key=None, value=value) for at in offsets
    ]
    for message in messages:
        ledger.fetched(message)
    return messages


@given(st.lists(st.integers(0, 60), min_size=1, unique=True))
def test_the_commit_never_passes_an_unanswered_record_whatever_the_gaps_and_the_order(answering):
    ledger = Ledger()
    owed = {message.offset: message for message in fetch(ledger, sorted(answering))}
    for offset in answering:
        assert ledger.committable("tp") == min(owed)
        ledger.settle(owed.pop(offset))
    assert (ledger.committable("tp"), ledger.records, ledger.bytes) == (max(answering) + 1, 0, 0)


def test_an_answer_from_before_a_rebalance_settles_nothing():
    ledger = Ledger()
    [old] = fetch(ledger, [5])
    ledger.reset()
    fetch(ledger, [5])
    ledger.settle(old)
    assert not ledger.arrived(old)
    assert ledger.committable("tp") == 5


def test_a_record_that_faust_skips_is_noticed():
    ledger = Ledger()
    with pytest.raises(SkippedRecordError, match="offset 1"):
        ledger.arrived(fetch(ledger, [1, 2])[1])


def test_a_few_large_records_fill_the_ledger():
    ledger = Ledger()
    fetch(ledger, range(16), b"x" * (MOST_BYTES // 16))
    assert ledger.full
