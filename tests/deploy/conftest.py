import json
import secrets
from contextlib import suppress

import pytest
import requests
import yaml

from jurystream.servers.process import free_port, listening
from tests.deploy.tools import Server, run, tool


class Cluster:
    def __init__(self, config):
        self.config = config

    def kubectl(self, *words, objects=None):
        given = objects and yaml.safe_dump_all(objects)
        own = [f"--kubeconfig={self.config}", f"--cache-dir={self.config.parent}", "--warnings-as-errors"]
        return run(tool("kubectl"), *own, *words, *(["--filename=-"] if objects else []), given=given)


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A kube-apiserver on etcd, with the namespace that the docs have a user make. It has no nodes."""
    folder, token, port = tmp_path_factory.mktemp("cluster"), secrets.token_hex(), free_port()
    store, peer = (f"127.0.0.1:{free_port()}" for _ in range(2))
    url, certificate, key = f"https://127.0.0.1:{port}", folder / "apiserver.crt", folder / "accounts.key"
    etcd = [
        tool("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls=http://{store}",
        f"--advertise-client-urls=http://{store}",
        f"--listen-peer-urls=http://{peer}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        tool("kube-apiserver"),
        f"--etcd-servers=http://{store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/24",
        f"--service-account-issuer={url}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]
    run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    config = {
        "clusters": [{"name": "own", "cluster": {"server": url, "certificate-authority": str(certificate)}}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [
            {"name": "own", "context": {"cluster": "own", "user": "admin", "namespace": "jurystream"}}
        ],
        "current-context": "own",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))

    def ready():
        with suppress(OSError):
            return requests.get(f"{url}/readyz", verify=certificate, timeout=60).ok

    with (
        Server("etcd", etcd, lambda: listening(store), folder),
        Server("kube-apiserver", apiserver, ready, folder),
    ):
        running = Cluster(folder / "kubeconfig")
        running.kubectl("create", "namespace", "jurystream")
        running.kubectl("label", "namespace", "jurystream", "pod-security.kubernetes.io/enforce=restricted")
        running.kubectl("create", "serviceaccount", "default")  # a controller's job
        yield running
