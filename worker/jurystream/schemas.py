"""The messages' JSON Schemas. `python -m jurystream.schemas DIR` writes them."""

import json
import sys
from pathlib import Path

from jurystream.messages import DeadLetter, Decision, Distribution, Label, Post


def schemas() -> dict[str, str]:
    found = {"post": Post.model_json_schema()}
    for name, field in found["post"]["properties"].items():
        if name not in found["post"]["required"] and "anyOf" not in field:  # null stands for absent
            notes = {key: field.pop(key) for key in ("title", "description", "default") if key in field}
            found["post"]["properties"][name] = {"anyOf": [field, {"type": "null"}], **notes}
    outputs = ("label", Label), ("distribution", Distribution), ("dead-letter", DeadLetter)
    for name, message in (*outputs, ("decision", Decision)):
        found[name] = message.model_json_schema(mode="serialization")
        # A field with a default may be absent: the first messages of this version were written without it.
        later = {field for field, about in message.model_fields.items() if not about.is_required()}
        found[name]["required"] = [
            x for x in found[name]["required"] if x not in later or x == "schema_version"
        ]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n" for name, schema in found.items()}


if __name__ == "__main__":
    for file, text in schemas().items():
        (Path(sys.argv[1]) / file).write_text(text)
