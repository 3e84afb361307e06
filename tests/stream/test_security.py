"""TLS and SASL against the real broker, and TLS against the real Triton."""

import subprocess

import pytest
from pydantic import SecretStr

from jurystream.servers.kafka import LocalKafka
from jurystream.servers.process import free_port
from jurystream.servers.triton import LocalTriton
from tests.rig import Rig, cli

PASSWORD = "correct-horse"


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.crt"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    subprocess.run(
        [*request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert], check=True
    )
    return cert, key


@pytest.fixture(scope="module")
def secured(plain, germs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    cert, key = certificate(folder, "server")
    (folder / "store.pem").write_text(key.read_text() + cert.read_text())
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="{PASSWORD}";'
    extra = {
        "listeners": ",".join(f"{protocol}://127.0.0.1:{port}" for protocol, port in ports.items()),
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,"
        + ",".join(f"{p}:{p}" for p in ["PLAINTEXT", *ports]),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "store.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(cert),
    }
    served = plain.but(triton_cert_file=cert, triton_key_file=key)
    with LocalKafka(folder, plain.cache_dir, extra=extra), LocalTriton(folder, served, [germs]) as triton:
        common = plain.but(
            bundle=[str(germs.path)], triton=triton.address, triton_ca_file=cert, kafka_ca_file=cert
        )
        own = {
            "SASL_SSL": {"kafka_username": "worker", "kafka_password": SecretStr(PASSWORD)},
            "SSL": {"kafka_cert_file": cert, "kafka_key_file": key},
        }
        yield {
            name: common.but(kafka=f"127.0.0.1:{port}", kafka_protocol=name, **own[name])
            for name, port in ports.items()
        }


@pytest.mark.parametrize("protocol", ["SASL_SSL", "SSL"])
def test_posts_flow_and_the_password_is_never_printed(secured, tmp_path, protocol):
    with Rig(secured[protocol], tmp_path) as rig:
        worker = rig.worker(log_level="debug")
        rig.send(10)
        rig.accounted_for()
        assert PASSWORD not in worker.log.read_text()


def test_a_wrong_password_or_an_untrusted_server_fails_at_start_with_the_cause(secured, tmp_path):
    settings, (stranger, _) = secured["SASL_SSL"], certificate(tmp_path, "stranger")
    refused = cli(settings.but(kafka_password=SecretStr("wrong-horse")), "worker", fails=True).stderr
    assert "Authentication failed" in refused
    assert "horse" not in refused
    assert "certificate" in cli(settings.but(kafka_ca_file=stranger), "worker", fails=True).stderr
    assert "CERTIFICATE" in cli(settings.but(triton_ca_file=stranger), "worker", fails=True).stderr
