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
    """Debezium's key for MongoDB is `id`, and holds the JSON of what the document calls `_id`."""
    if key.keys() == {"id"} and isinstance(key["id"], str):
        with suppress(MalformedPostError):
            name = parse_json(key["id"])
            return {"_id": name} if isinstance(name, dict | str) else key | {"_id": name}
    return key
