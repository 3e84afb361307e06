"""TLS, SASL and ACLs against the real broker, and TLS against the real Triton."""

import base64
import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from confluent_kafka import admin as kafka
from pydantic import SecretStr

from jurystream.servers.kafka import LocalKafka
from jurystream.servers.process import free_port
from jurystream.servers.triton import LocalTriton
from jurystream.stream import clients
from jurystream.stream.clients import BrokerError, connect_admin, create_topics
from tests.rig import Rig, cli, json_lines, metric, until

PASSWORD = "correct-horse"
SESSION = 6  # seconds for which the broker trusts a login, and for which a token lasts
LOGIN = "org.apache.kafka.common.security.{}LoginModule required {};"


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.crt"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    subprocess.run(
        [*request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert], check=True
    )
    return cert, key


class TokenEndpoint(BaseHTTPRequestHandler):
    """Gives unsigned tokens, which the broker takes unless it has a validator of its own."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        claims = {"sub": "worker", "iat": time.time() - 1, "exp": time.time() + SESSION + 1}
        parts = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)]
        token = "".join(part.decode().rstrip("=") + "." for part in parts)
        right = (login, form) == (f"worker:{PASSWORD}", b"grant_type=client_credentials&scope=kafka")
        self.send_response(200 if right else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token, "expires_in": SESSION} if right else {}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def token_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


def add_user(admin, name, mechanism=kafka.ScramMechanism.SCRAM_SHA_512):
    login = kafka.UserScramCredentialUpsertion(
        name, kafka.ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
    )
    admin.alter_user_scram_credentials([login])[name].result()


@pytest.fixture(scope="module")
def secured(plain, germs, tmp_path_factory):
    """Settings for each way in. Only those of SCRAM-SHA-512 have no user yet."""
    folder = tmp_path_factory.mktemp("secured")
    cert, key = certificate(folder, "server")
    (folder / "store.pem").write_text(key.read_text() + cert.read_text())
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    logins = {
        "PLAIN": LOGIN.format("plain.Plain", f'user_worker="{PASSWORD}"'),
        "SCRAM-SHA-256": LOGIN.format("scram.Scram", ""),
        "SCRAM-SHA-512": LOGIN.format("scram.Scram", ""),
        "OAUTHBEARER": LOGIN.format("oauthbearer.OAuthBearer", 'unsecuredLoginStringClaim_sub="broker"'),
    }
    extra = {
        "listeners": ",".join(f"{protocol}://127.0.0.1:{port}" for protocol, port in ports.items()),
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,"
        + ",".join(f"{p}:{p}" for p in ["PLAINTEXT", *ports]),
        "sasl.enabled.mechanisms": ",".join(logins),
        **{
            f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": login for name, login in logins.items()
        },
        "connections.max.reauth.ms": str(SESSION * 1000),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:worker;User:CN=test",
        "ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "store.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(cert),
    }
    served = plain.but(triton_cert_file=cert, triton_key_file=key)
    with (
        LocalKafka(folder, plain.cache_dir, extra=extra) as broker,
        LocalTriton(folder, served, [germs]) as triton,
        token_url() as url,
    ):
        broker.grace = 0
        common = plain.but(bundle=[str(germs.path)], triton=triton.address, triton_ca_file=cert)
        tls = common.but(kafka=f"127.0.0.1:{ports['SSL']}", kafka_protocol="SSL", kafka_ca_file=cert)
        sasl = tls.but(kafka=f"127.0.0.1:{ports['SASL_SSL']}", kafka_protocol="SASL_SSL")
        sasl = sasl.but(kafka_username="worker", kafka_password=SecretStr(PASSWORD))
        ways = {name: sasl.but(kafka_mechanism=name) for name in logins}
        oauth = {"kafka_token_url": url, "kafka_token_scope": "kafka", "kafka_token_extensions": "pool=a"}
        ways["OAUTHBEARER"] = ways["OAUTHBEARER"].but(**oauth)
        ways["SSL"] = tls.but(kafka_cert_file=cert, kafka_key_file=key)
        ways["PLAINTEXT"] = common.but(kafka=broker.address)
        add_user(connect_admin(ways["PLAINTEXT"])[0], "worker", kafka.ScramMechanism.SCRAM_SHA_256)
        yield ways


def login(settings):
    return {name: value for name, value in settings if name.startswith("kafka")}


def test_each_way_in_works_outlasts_its_session_and_prints_no_secret(secured, tmp_path):
    with Rig(secured["OAUTHBEARER"], tmp_path) as rig:
        ways = ["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER", "SSL"]
        # Each has a group of its own, so that each must answer every post.
        workers = [
            rig.worker(False, log_level="debug", group=f"{rig.settings.group}-{way}", **login(secured[way]))
            for way in ways
        ]
        for total, pause in [(10, 2 * SESSION), (20, 0)]:
            rig.send(10)
            until(lambda total=total: all(sum(metric(w, "records_total")) >= total for w in workers))
            time.sleep(pause)
        rig.accounted_for()
        for worker in workers:
            until(lambda worker=worker: worker.get("/ready")[0] == 200)
            assert not re.search(f"{PASSWORD}|eyJ", worker.log.read_text())


def documented_acls():
    page = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    rows = re.findall(
        r"^\| (workers|readers) \| (\w+) \| (topic|group|transactional id) \| (.+) \|$", page, re.M
    )
    for who, operation, kind, names in rows:
        resource = kafka.ResourceType[kind.upper().replace(" ", "_")]
        for name in re.findall("`(.+?)`", names):
            pattern = kafka.ResourcePatternType["PREFIXED" if "prefix" in names else "LITERAL"]
            allowed = kafka.AclOperation[operation.upper()], kafka.AclPermissionType.ALLOW
            yield kafka.AclBinding(resource, name, pattern, f"User:{who}", "*", *allowed)


def test_the_documented_acls_suffice_for_a_site_with_only_a_forum(secured, tmp_path):
    with Rig(secured["PLAINTEXT"].but(sources=["forum"]), tmp_path, own_topics=False) as rig:
        users = {who: secured["SCRAM-SHA-512"].but(kafka_username=who) for who in ("workers", "readers")}
        limited = login(users["workers"]) | {"sources": [], "health_port": 0}
        for who in users:
            add_user(rig.admin, who)

        def allow(transactions):
            wanted = kafka.ResourceType.TRANSACTIONAL_ID
            acls = [acl for acl in documented_acls() if (acl.restype == wanted) == transactions]
            for created in rig.admin.create_acls(acls).values():
                created.result()

        allow(transactions=False)
        assert "transactional ids" in cli(rig.settings.but(**limited), "worker", fails=True).stderr
        unfenced = rig.worker(**limited | {"kafka_transactions": False})
        rig.send(5)
        rig.accounted_for()
        unfenced.stop()

        allow(transactions=True)
        worker = rig.worker(**limited)
        rig.produce(None, b"no post")
        rig.send(5)
        rig.accounted_for(dead=1)
        rig.recovered()
        watched = cli(users["readers"], "watch", "--from-beginning", "--count", 10)
        assert len(json_lines(watched.stdout)) == 10
        assert "authoriz" not in watched.stderr.replace("going on without", "").lower()
        assert len(json_lines(cli(users["readers"], "dead-letters").stdout)) == 1
        with pytest.raises(BrokerError, match=r"posts\.tweets"):
            create_topics(users["workers"].but(sources=["forum", "tweets"]))
        with pytest.raises(BrokerError, match=r"posts\.tweets.*[Rr]eplication"):
            create_topics(rig.settings.but(sources=[], replication=3))

        assert worker.alive()
        create_topics(rig.settings, ["posts.tweets"])
        assert worker.process.wait(60) == 1
        assert "posts.tweets has appeared" in worker.log.read_text()


def test_a_refused_segment_size_leaves_the_dead_letters_their_retention(secured, monkeypatch):
    monkeypatch.setattr(
        clients, "SEGMENT_MS", 0
    )  # below the broker's minimum, as an hour is on some services
    settings = create_topics(secured["PLAINTEXT"].with_own_topics("refusing"))
    admin, topic = connect_admin(settings)[0], kafka.ConfigResource("topic", settings.dead_letters_topic)
    config = admin.describe_configs([topic])[topic].result()
    assert config["retention.ms"].value == str(72 * 3_600_000)
    assert config["segment.ms"].is_default


def test_a_wrong_secret_or_an_untrusted_server_fails_at_start_with_the_cause(secured, tmp_path):
    settings, (stranger, _) = secured["PLAIN"], certificate(tmp_path, "stranger")
    wrong = {"kafka_password": SecretStr("wrong-horse")}
    refused = cli(settings.but(**wrong), "worker", fails=True).stderr
    assert "Authentication failed" in refused
    assert "horse" not in refused
    assert "CERTIFICATE" in cli(settings.but(triton_ca_file=stranger), "worker", fails=True).stderr
    for way, cause in [
        (settings.but(kafka_ca_file=stranger), "certificate"),
        (secured["OAUTHBEARER"].but(**wrong), "kafka_token_url: it answered 401"),
    ]:
        with pytest.raises(BrokerError, match=cause) as refusal:
            create_topics(way)
        assert refusal.type is BrokerError  # and not the kind that a worker waits out
