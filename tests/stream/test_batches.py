"""Our reader of record batches, against aiokafka's writer."""

import struct
import tracemalloc

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from faust.types import TP
from hypothesis import given
from hypothesis import strategies as st

from jurystream.stream.batches import CONTROL, HEADER, KEPT_BYTES, Batches, Records

FIELD = st.none() | st.binary(max_size=300)
RECORDS = st.lists(
    st.tuples(
        st.integers(0, 2**50), FIELD, FIELD, st.lists(st.tuples(st.text(max_size=5), FIELD), max_size=3)
    ),
    min_size=1,
    max_size=5,
)
CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def batch(records, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 2**30)
    for offset, record in enumerate(records):
        builder.append(offset, *record)
    return bytes(builder.build())


def read(data, check=True):
    return Records(TP("posts", 0), Batches(data), [], 0, None, None, check, 1)


@given(RECORDS, st.sampled_from(list(CODECS.values())), st.integers(0, 60))
def test_records_come_out_as_they_went_in_and_a_torn_batch_waits(records, codec, torn):
    data = batch(records, codec)
    found = list(read(data + data[:torn]))
    assert [(r.timestamp, r.key, r.value, r.headers) for r in found] == [
        (time / 1000, *rest) for time, *rest in records
    ]
    assert [(r.offset, r.fault) for r in found] == [(offset, None) for offset in range(len(records))]


@given(RECORDS, st.sampled_from(list(CODECS.values())), st.data())
def test_a_damaged_batch_is_passed_and_never_raises(records, codec, data):
    damaged = bytearray(batch(records, codec))
    for _ in range(data.draw(st.integers(1, 4))):
        damaged[data.draw(st.integers(HEADER.size, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    source = read(bytes(damaged), check=False)
    assert list(source)[-1].offset == len(records) - 1
    assert source.next_fetch_offset == len(records)


def test_a_header_name_need_not_be_utf8():
    data = batch([(0, None, b"post", [("grXXe", b"1")])]).replace(b"XX", b"\xf6\xdf")
    assert [(r.value, r.headers) for r in read(data, check=False)] == [(b"post", [("gr\ufffd\ufffde", b"1")])]


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_huge_record_is_never_unpacked_whole(codec):
    data = batch([(0, b"huge", b" " * 50_000_000, []), (0, b"next", b"post", [])], CODECS[codec])
    tracemalloc.start()
    huge, following = read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (huge.key, following.value, following.fault) == (b"huge", b"post", None)
    assert "has 50000" in huge.fault
    assert peak < 8 * KEPT_BYTES


def test_a_control_batch_that_compaction_emptied_is_passed():
    empty = HEADER.pack(0, HEADER.size - 12, 0, 2, 0, CONTROL, 0, 0, 0, 7, 0, -1, 0)
    following = struct.pack(">q", 1) + batch([(0, None, b"post", [])])[8:]
    assert [(r.offset, r.value) for r in read(empty + following, check=False)] == [(1, b"post")]


def test_the_format_from_before_headers_is_still_read():
    builder = LegacyRecordBatchBuilder(1, 0, 1000)
    builder.append(0, 5000, b"key", b"post")
    assert [(r.key, r.value, r.timestamp) for r in read(bytes(builder.build()))] == [(b"key", b"post", 5)]
