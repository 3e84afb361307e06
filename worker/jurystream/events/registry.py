"""Framed Avro and JSON Schema records, through confluent-kafka's client and deserialisers."""

from collections.abc import Callable
from typing import Any

from cachetools import TTLCache
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pydantic_core import to_jsonable_python

from jurystream.events.event import RegistryAwayError
from jurystream.events.framing import Frame
from jurystream.messages import MalformedPostError, parse_record
from jurystream.settings.events import EventSettings
from jurystream.settings.kinds import SettingsError

TIMEOUT = 5  # seconds
UNKNOWN_FOR = 1  # second, so that a flood of records with a wrong schema is no flood of requests
NOT_FOUND = (40401, 40402, 40403)  # the registry's codes for a subject, a version and a schema
# Schemas are found by id alone, so it doesn't matter how the producer names its subjects.
NO_SUBJECT = {"subject.name.strategy": lambda *_: None}
CONTEXT = SerializationContext("", MessageField.VALUE)


class _Client(SchemaRegistryClient):
    """Tells a schema that is not there from a registry that is not, wherever a deserialiser asks."""

    url: str

    def get_schema(self, *arguments: Any, **options: Any) -> Any:
        return self._ask(super().get_schema, *arguments, **options)

    def get_schema_by_guid(self, *arguments: Any, **options: Any) -> Any:
        return self._ask(super().get_schema_by_guid, *arguments, **options)

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        return self._ask(super().get_version, *arguments, **options)

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return request(*arguments, **options)
        except SchemaRegistryError as error:
            status = error.http_status_code
            # A wrong URL gives a bare 404, but so does a registry that is older than GUIDs.
            if error.error_code in NOT_FOUND or (status in (400, 404, 422) and self._is_a_registry()):
                raise
            advice = {401: "the credentials", 403: "the credentials", 404: "the URL"}.get(status)
            cause = f"HTTP {status}" + (f": check {advice}" if advice else "")
        except (
            Exception
        ) as error:  # of whichever HTTP library the client uses, or of an answer that is no JSON
            cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise RegistryAwayError(f"the schema registry at {self.url}: {cause}")

    def _is_a_registry(self) -> bool:
        try:
            return "AVRO" in self.get_schema_types()
        except Exception:
            return False


def _connect(settings: EventSettings) -> _Client:
    files = {
        "ssl.ca.location": settings.schema_registry_ca_file,
        "ssl.certificate.location": settings.schema_registry_cert_file,
        "ssl.key.location": settings.schema_registry_key_file,
    }
    config: dict[str, Any] = {"url": settings.schema_registry, "timeout": TIMEOUT, "max.retries": 0}
    config |= {name: str(path) for name, path in files.items() if path}
    if password := settings.schema_registry_password:
        config["basic.auth.user.info"] = f"{settings.schema_registry_username}:{password.get_secret_value()}"
    try:
        client = _Client(config)
    except OSError as error:
        raise SettingsError(f"the schema registry's certificates: {error}") from None
    client.url = str(settings.schema_registry)
    return client


class Registry:
    def __init__(self, settings: EventSettings) -> None:
        self._client = _connect(settings)
        self._unknown: TTLCache[int | str, bool] = TTLCache(1000, UNKNOWN_FOR)
        # A record that breaks its JSON Schema can still be judged, and validating fetches URLs in $ref.
        lenient = NO_SUBJECT | {"validate": False}
        self._deserialisers = {
            "AVRO": AvroDeserializer(self._client, conf=NO_SUBJECT, from_dict=_as_json),
            "JSON": JSONDeserializer(None, None, self._client, conf=lenient, json_decode=parse_record),
        }

    def decode(self, frame: Frame) -> Any:
        """The record, as JSON would hold it."""
        name = frame.schema
        schema = self._schema(name)
        if not (deserialise := self._deserialisers.get(kind := schema.schema_type or "AVRO")):
            raise MalformedPostError(f"schema {name} is {kind}: only Avro and JSON Schema are read")
        if _encrypts(schema):
            raise MalformedPostError(f"schema {name} has rules that encrypt its records")
        try:  # always with a prefix: without one, the Avro deserialiser refuses a short key
            return deserialise(frame.prefix + frame.payload, CONTEXT)
        except (RegistryAwayError, MalformedPostError):
            raise
        except SchemaRegistryError:
            raise MalformedPostError(f"schema {name} refers to one that the registry does not know") from None
        except Exception as error:  # its message may quote the record
            raise MalformedPostError(f"not readable with schema {name}: {type(error).__name__}") from None

    def _schema(self, name: int | str) -> Schema:
        if name not in self._unknown:
            try:
                client = self._client
                return client.get_schema(name) if isinstance(name, int) else client.get_schema_by_guid(name)
            except SchemaRegistryError:
                self._unknown[name] = True
        raise MalformedPostError(f"unknown schema: the registry has no schema {name}")


def _as_json(record: Any, _: object) -> Any:
    """Times, decimals, UUIDs and bytes become strings."""
    return to_jsonable_python(record, bytes_mode="base64")


def _encrypts(schema: Schema) -> bool:
    """Ciphertext would be judged harmless."""
    rules = schema.rule_set
    return rules is not None and any(
        "ENCRYPT" in (rule.type or "") and not rule.disabled
        for rule in [*(rules.domain_rules or []), *(rules.encoding_rules or [])]
    )
