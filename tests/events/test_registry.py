import json
import shutil
import ssl
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    RuleSet,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from hypothesis import given
from hypothesis import strategies as st

from jurystream.events.event import RegistryAwayError
from jurystream.settings import SettingsError
from tests.events.reading import COMMENTS, outcome, reading
from tests.events.registries import AVRO, JSON_SCHEMA, Apicurio, StandIn, framed, record_schema

POST = {"id": 6, "text": "PRIVATE"}
KEY = record_schema("Key", id="long")


def prefix(number):
    return b"\0" + number.to_bytes(4)


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with Apicurio(tmp_path_factory.mktemp("apicurio")) as server:
        yield server.url, SchemaRegistryClient({"url": server.url})


@pytest.fixture
def stand_in():
    with StandIn() as server:
        yield server


@pytest.mark.parametrize("schema", [AVRO, JSON_SCHEMA], ids=["avro", "json"])
def test_a_real_registry_decodes_posts_and_keys(apicurio, schema):
    url, client = apicurio
    read = reading(schema_registry=url)
    assert read(framed(client, schema, POST)[0]).post.text == "PRIVATE"
    for key_schema, key in (schema, POST), ({"type": "string"}, "6"), ({"type": "long"}, 6):
        assert outcome(read(None, framed(client, key_schema, key, "key")[0])) == "delete 6"


def test_change_events_in_avro_with_logical_types(apicurio):
    url, client = apicurio
    row = record_schema(
        "Row",
        id={"type": "string", "logicalType": "uuid"},
        body="string",
        edited={"type": "long", "logicalType": "timestamp-millis"},
        karma={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1},
        photo="bytes",
    )
    schema = record_schema("Envelope", before=["null", row], after=["null", "Row"], op="string", ts_ms="long")
    after = {"id": uuid.UUID(int=6), "body": "a", "karma": Decimal("1.5"), "photo": b"\xff"}
    after["edited"] = datetime.fromtimestamp(2, UTC)
    mapping = "{id: id, text: body, revision: edited, meta: {karma: karma}}"
    read = reading(**COMMENTS | {"schema_registry": url, "forum_mapping": mapping})
    post = read(framed(client, schema, {"before": None, "after": after, "op": "c", "ts_ms": 1})[0]).post
    assert (post.id, post.revision, post.meta) == (str(after["id"]), 2_000_000, {"karma": "1.5"})


def test_references_are_followed_and_an_outage_there_is_an_outage(apicurio, stand_in):
    url, client = apicurio
    inner = record_schema("Inner", id="long", text="string")
    payload = framed(client, inner, POST)[0][5:]
    outer = json.dumps(record_schema("Outer", comment="Inner"))
    outer = Schema(outer, "AVRO", [SchemaReference("Inner", "Inner-record", 1)])
    read = reading(schema_registry=url, forum_mapping="comment")
    assert outcome(read(prefix(client.register_schema("outer", outer)) + payload)) == "post 6"
    with pytest.raises(RegistryAwayError, match="HTTP 503"):
        reading(**stand_in.settings)(prefix(stand_in.client.register_schema("outer", outer)) + payload)


def test_an_unknown_schema_is_a_dead_letter_but_a_wrong_url_is_not(apicurio):
    url, _ = apicurio
    read = reading(schema_registry=url)
    for name, start in (
        (999, prefix(999)),
        (2**32 - 1, prefix(2**32 - 1)),
        (uuid.UUID(int=0), b"\1" + bytes(16)),
    ):
        assert read(start + b"x", b"6")[:3:2] == ("6", f"unknown schema: the registry has no schema {name}")
    with pytest.raises(RegistryAwayError, match="HTTP 404: check the URL"):
        reading(schema_registry=url.removesuffix("/ccompat/v6"))(prefix(1) + b"x")


@pytest.mark.parametrize("schema", [AVRO, JSON_SCHEMA], ids=["avro", "json"])
def test_a_header_can_name_the_schema_and_it_is_fetched_once(stand_in, schema):
    read = reading(**stand_in.settings)
    value, headers = framed(stand_in.client, schema, POST, framing=header_schema_id_serializer)
    assert [outcome(read(value, None, headers)) for _ in range(3)] == ["post 6"] * 3
    assert stand_in.requests == 1
    key, headers = framed(stand_in.client, KEY, {"id": 40}, "key", header_schema_id_serializer)
    assert (key, outcome(read(None, key, headers))) == (b"P", "delete 40")
    assert "JURYSTREAM_SCHEMA_REGISTRY" in reading()(None, key, headers).fault
    assert "names no schema" in read(value, None, [("__value_schema_id", b"\1short")]).fault


def test_with_no_registry_the_cause_names_the_setting(stand_in):
    for schema, framing in (AVRO, None), (AVRO, header_schema_id_serializer), (JSON_SCHEMA, None):
        value, headers = framed(stand_in.client, schema, POST, framing=framing)
        assert "set JURYSTREAM_SCHEMA_REGISTRY" in reading()(value, None, headers).fault
    value, headers = framed(stand_in.client, JSON_SCHEMA, POST, framing=header_schema_id_serializer)
    assert outcome(reading()(value, None, headers)) == "post 6"  # it is plain JSON


@pytest.mark.parametrize("trouble", [500, 503, 429, 404, 403, 302, "hang up", "html"])
def test_a_registry_that_is_away_is_never_the_records_fault(stand_in, trouble):
    read, value = reading(**stand_in.settings), framed(stand_in.client, AVRO, POST)[0]
    stand_in.trouble = trouble
    with pytest.raises(RegistryAwayError, match="the schema registry at http"):
        read(value)
    assert outcome(read(POST)) == "post 6"
    stand_in.trouble = None
    assert outcome(read(value)) == "post 6"


def test_wrong_credentials_are_named_and_not_shown(stand_in):
    with pytest.raises(RegistryAwayError, match="HTTP 401: check the credentials") as caught:
        reading(**stand_in.settings | {"schema_registry_password": "hunter3"})(prefix(1) + b"x")
    assert "hunter" not in str(caught.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_with_a_private_authority_and_a_client_certificate(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    with StandIn() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        value = framed(server.client, AVRO, POST)[0]
        settings = server.settings | {"schema_registry": f"https://127.0.0.1:{server.server_port}"}
        with pytest.raises(RegistryAwayError, match=r"(?i)certificate"):
            reading(**settings)(value)
        files = {f"schema_registry_{n}_file": f for n, f in {"ca": cert, "cert": cert, "key": key}.items()}
        assert outcome(reading(**settings, **files)(value)) == "post 6"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"schema_registry": "registry:8081"}, "must be like https://"),
        ({"schema_registry": "https://me:hunter2@registry"}, "give credentials as"),
        ({"schema_registry_password": "hunter2"}, "go together"),
        ({"schema_registry": "http://registry", "schema_registry_ca_file": __file__}, "need an https"),
        ({"schema_registry": "https://registry", "schema_registry_ca_file": __file__}, "certificates: "),
    ],
)
def test_wrong_settings_are_refused_at_start(settings, cause):
    with pytest.raises(SettingsError, match=cause) as caught:
        reading(**settings)
    assert "hunter2" not in str(caught.value)


def test_a_missing_library_names_the_extra(monkeypatch, stand_in):
    monkeypatch.delitem(sys.modules, "jurystream.events.registry", raising=False)
    monkeypatch.setitem(sys.modules, "cachetools", None)
    with pytest.raises(SettingsError, match=r"\[registry\] extra"):
        reading(**stand_in.settings)


def test_what_cannot_be_decoded_is_a_dead_letter_that_quotes_nothing(stand_in):
    rules = RuleSet.from_dict({"domainRules": [{"name": "pii", "type": "ENCRYPT"}]})
    thread = json.dumps(record_schema("Reply", parent=["null", "Reply"]))
    read = reading(**stand_in.settings)
    for schema, payload, cause in [
        (Schema("syntax = 'proto3';", "PROTOBUF"), b"PRIVATE", "only Avro and JSON Schema"),
        (Schema(json.dumps(JSON_SCHEMA), "JSON", rule_set=rules), json.dumps(POST).encode(), "encrypt"),
        (Schema("{}", "JSON"), b"PRIVATE", "not JSON"),
        (Schema(json.dumps(AVRO)), b"\2\x10PRIVATE", "not readable with schema"),
        (Schema(thread), b"\2" * 1_000_000, "RecursionError"),
        (Schema(thread), b"\0" * 2_000_000, "the limit is"),
    ]:
        fault = read(prefix(stand_in.client.register_schema(cause, schema)) + payload).fault
        assert cause in fault
        assert "PRIVATE" not in fault


def test_any_payload_is_a_post_or_a_dead_letter(stand_in):
    read = reading(**stand_in.settings)
    prefixes = [framed(stand_in.client, schema, POST)[0][:5] for schema in (AVRO, JSON_SCHEMA)]

    @given(st.sampled_from(prefixes), st.binary(max_size=40))
    def check(start, payload):
        event = read(start + payload)
        assert bool(event.post) != bool(event.fault)

    check()
