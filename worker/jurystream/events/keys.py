"""Record keys, as producers and Kafka Connect's converters write them."""

import re
from contextlib import suppress
from typing import Any

from jurystream.messages import MalformedPostError, parse_json

LONGEST_KEY = 16_384  # bytes, with room for a schema wrapper
BINARY = re.compile(r"[\x00-\x08\x0e-\x1f]")
STRUCT = re.compile(r"Struct\{(\w+)=([^=]*)\}")


def parse_key(key: bytes) -> Any:
    """A JSON object, list or string, or else the text as it stands. So 007 and 1e3 stay what they are."""
    try:
        text = key.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MalformedPostError("the key is not UTF-8") from None
    if BINARY.search(text):
        raise MalformedPostError("the key is binary")
    if text.startswith("Struct{"):  # from Connect's StringConverter, which escapes nothing
        if not (column := STRUCT.fullmatch(text)):
            raise MalformedPostError("the key is a Struct of several columns: use a JSON or Avro converter")
        return {column[1]: column[2]}
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(MalformedPostError):
            return parse_json(text)
    return text


def with_document_id(key: dict[str, Any]) -> dict[str, Any]:
    """Debezium's key for MongoDB is `id`: the JSON of a document's `_id` or, once flattened, its value."""
    if key.keys() != {"id"}:
        return key
    if isinstance(name := key["id"], str) and name.startswith(("{", '"')):
        with suppress(MalformedPostError):
            return {"_id": parse_json(name)}
    return key | {"_id": name}
