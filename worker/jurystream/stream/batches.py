"""Reading Kafka's record batches, so that nothing which a broker accepts can stop or swell a worker.

aiokafka's own reader unpacks a whole batch at once, though 100 kB of zstd can hold gigabytes, and it raises
on a header's name that is not UTF-8. This one unpacks as a stream, and keeps only the start of a huge record.
"""

import gzip
import io
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import lz4.frame
import zstandard
from aiokafka.codec import snappy_decode
from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.legacy_records import LegacyRecordBatch
from aiokafka.record.util import calc_crc32c
from faust.types import TP, Message

from jurystream.messages import MAX_RECORD_BYTES

KEPT_BYTES = MAX_RECORD_BYTES + 100_000  # of one record: a value of the largest size, its key and headers
MOST_HEADERS = 100
FRAME = struct.Struct(">qi")  # a batch's first offset, and the length of the rest
HEADER = struct.Struct(">qiibIhiqqqhii")
MAGIC_AT, CHECKED_FROM = 16, 21
CODEC, BROKERS_TIME, TRANSACTIONAL, CONTROL = 7, 8, 16, 32  # in a batch's attributes


class Fetched(Message):
    """An input record. One that could not be read whole has a fault, and is to become a dead letter."""

    __slots__ = ("fault", "size")

    def __init__(self, partition: TP, entry: "Entry") -> None:
        offset, milliseconds, key, value, headers, self.size, self.fault = entry
        seconds = max(milliseconds, 0) / 1000
        super().__init__(*partition, offset, seconds, 0, headers, key, value, None, 0, 0, partition)

    @property
    def milliseconds(self) -> int:
        return round(self.timestamp * 1000)


class Entry(NamedTuple):
    offset: int
    timestamp: int = 0
    key: bytes | None = None
    value: bytes | None = None
    headers: Any = ()
    size: int = 0  # the bytes that were kept
    fault: str | None = None


class Batch:
    """Format 2, with the attributes that aiokafka's fetcher reads."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.base_offset, _, _, _, self.crc, self.attributes, last, *rest = HEADER.unpack_from(data)
        self.first_time, self.latest_time, self.producer_id, _, _, self.count = rest
        self.next_offset = self.base_offset + last + 1
        self.is_transactional = bool(self.attributes & TRANSACTIONAL)
        self.is_control_batch = bool(self.attributes & CONTROL)

    def validate_crc(self) -> bool:
        return bool(calc_crc32c(bytes(self.data[CHECKED_FROM:])) == self.crc)

    def __iter__(self) -> Iterator[Entry]:
        unread = self.base_offset
        try:
            with _unpacked(bytes(self.data[HEADER.size :]), self.attributes & CODEC) as stream:
                for _ in range(self.count):
                    entry = self._entry(*_next_record(stream))
                    if not unread <= entry.offset < self.next_offset:
                        raise ValueError("an offset outside the batch")
                    unread = entry.offset + 1
                    yield entry
        except Exception as error:  # each codec has errors of its own
            if unread < self.next_offset:
                fault = f"offsets {unread} to {self.next_offset - 1} are unreadable: {type(error).__name__}"
                yield Entry(self.next_offset - 1, fault=fault)

    def _entry(self, record: bytes, length: int) -> Entry:
        elapsed, at = _varint(record, 1)
        delta, at = _varint(record, at)
        time = self.latest_time if self.attributes & BROKERS_TIME else self.first_time + elapsed
        key, at = _field(record, at)
        value, at = _field(record, at) if at < len(record) else (b"", at + 1)
        if at <= len(record):
            return Entry(self.base_offset + delta, time, key, value, _headers(record, at), len(record))
        fault = f"the record has {length} bytes; the limit is {MAX_RECORD_BYTES}"
        return Entry(self.base_offset + delta, time, key, value, (), len(record), fault)


def _unpacked(data: bytes, codec: int) -> Any:
    if codec == 0:
        return io.BytesIO(data)
    if codec == 1:
        return gzip.open(io.BytesIO(data))
    if codec == 2:  # snappy cannot shrink anything more than 22 times
        return io.BytesIO(snappy_decode(data))
    if codec == 3:
        return lz4.frame.open(io.BytesIO(data))
    reader: Any = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    return io.BufferedReader(reader)


def _next_record(stream: Any) -> tuple[bytes, int]:
    """Its start, and its whole length."""
    prefix = stream.read(1)
    while prefix[-1] > 127 and len(prefix) < 5:
        prefix += stream.read(1)[:1] or b"\0"
    if (length := _varint(prefix, 0)[0]) < 0:
        raise ValueError("a negative length")
    record = stream.read(min(length, KEPT_BYTES))
    rest = length - len(record)
    while rest:
        if not (skipped := len(stream.read(min(rest, 1 << 20)))):
            raise EOFError
        rest -= skipped
    return record, length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    byte = data[at]
    number, shift = byte & 127, 7
    while byte > 127 and shift < 70:
        at += 1
        byte = data[at]
        number |= (byte & 127) << shift
        shift += 7
    return (number >> 1) ^ -(number & 1), at + 1


def _field(record: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = _varint(record, at)
    return (None, at) if length < 0 else (record[at : at + length], at + length)


def _headers(record: bytes, at: int) -> list[tuple[str, bytes | None]]:
    """Those that lie whole within the part of the record that was kept."""
    headers = []
    try:
        count, at = _varint(record, at)
        for _ in range(min(count, MOST_HEADERS)):
            name, at = _field(record, at)
            value, at = _field(record, at)
            if at <= len(record):
                headers.append(((name or b"").decode(errors="replace"), value))
    except IndexError:
        pass
    return headers


class Batches:
    """A partition's share of a fetch. Its last batch may be cut short, and then comes with the next."""

    def __init__(self, data: bytes | None) -> None:
        self.rest = memoryview(data or b"")

    def size_in_bytes(self) -> int:
        return len(self.rest)

    def has_next(self) -> bool:
        return len(self.rest) >= FRAME.size and len(self.rest) >= FRAME.size + FRAME.unpack_from(self.rest)[1]

    def next_batch(self) -> Any:
        end = FRAME.size + FRAME.unpack_from(self.rest)[1]
        data, self.rest = self.rest[:end], self.rest[end:]
        return Batch(data) if data[MAGIC_AT] >= 2 else LegacyRecordBatch(bytes(data), data[MAGIC_AT])


class Records(fetcher.PartitionRecords):
    def _consumer_record(self, partition: Any, entry: Any) -> Fetched:
        if not isinstance(entry, Entry):  # from before Kafka 0.11
            size = len(entry.key or b"") + len(entry.value or b"")
            entry = Entry(entry.offset, entry.timestamp or 0, entry.key, entry.value, (), size)
        return Fetched(partition, entry)

    def _contains_abort_marker(self, batch: Batch) -> bool:
        """Compaction can leave a control batch empty."""
        return any(ControlRecord.parse(entry.key) == ABORT_MARKER for entry in batch if entry.key)


def install() -> None:
    """Have aiokafka read with these classes. It offers no hook for that."""
    vars(fetcher).update(MemoryRecords=Batches, PartitionRecords=Records)
