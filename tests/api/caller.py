"""The API as a child process, and requests as its callers shape them."""

import hmac
import json
import socket
import ssl

import psutil
import requests
from pydantic import SecretStr

from jurystream.servers.api import LocalApi

KEY = "k3y-that-no-log-may-hold"
SECRET = "empsec_s3cret-that-no-log-may-hold"
# The tiny models go by one word, so they have a view of any language.
HARMLESS, DOUBTFUL, SEXIST = "the sunny bus.", "the murky bus.", "the thunder today."
GERMAN = "Ich finde, dass wir morgen noch einmal darüber sprechen sollten."
ENGLISH = "I think that we should talk about this again in the morning."
SPANISH = "Creo que deberíamos hablar de esto otra vez mañana por la mañana."
FRENCH = "Je pense que nous devrions en reparler demain matin, avec tous les voisins."


class Api(LocalApi):
    def __init__(self, settings, folder, keys=(), secrets=()):
        hidden = {"api_keys": list(map(SecretStr, keys)), "coral_secrets": list(map(SecretStr, secrets))}
        super().__init__(settings.but(api_port=0, log_level="debug", **hidden), folder / "api.log")

    def descendant(self, word):
        family = psutil.Process(self.process.pid).children(recursive=True)
        return next(process for process in family if word in " ".join(process.cmdline()))

    def call(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env, session.verify = False, str(self.settings.api_cert_file or "") or True
            return session.request(method, self.url + path, timeout=60, **options)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def verdicts(self, posts=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {KEY}"} | (headers or {})
        return self.call("POST", "/v1/verdicts", json=posts, headers=headers, **options)

    def analyze(self, text, attributes=("SEXISM",), **more):
        body = {"comment": {"text": text}, "requestedAttributes": {name: {} for name in attributes}} | more
        return self.call("POST", "/v1alpha1/comments:analyze", params={"key": KEY}, json=body)

    def coral(self, text, secrets=(SECRET,), **query):
        body = coral_body(text)
        headers = {"Content-Type": "application/json", "X-Coral-Signature": signature(body, secrets)}
        return self.call("POST", "/coral", data=body, headers=headers, params=query)

    def connect(self, handshake=True):
        connection = socket.create_connection((self.host, self.port), timeout=60)
        if self.tls and handshake:
            trusting = ssl.create_default_context(cafile=self.settings.api_cert_file)
            return trusting.wrap_socket(connection, server_hostname=self.host)
        return connection


def coral_body(text):
    request = {
        "action": "NEW",
        "comment": {"body": text, "parentID": None},
        "author": {"id": "a1", "role": "COMMENTER"},
        "story": {"id": "s1", "url": "http://localhost/story"},
        "site": {"id": "w1"},
        "tenantID": "t1",
        "tenantDomain": "localhost",
    }
    return json.dumps(request, indent=2, ensure_ascii=False).encode()


def signature(body, secrets):
    return ",".join(f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}" for secret in secrets)


def rest(connection):
    """All that the server says until it hangs up."""
    with connection, connection.makefile("rb") as stream:
        return stream.read().decode()


def error_of(response):
    error = response.json()["error"]
    assert error["code"] == response.status_code
    return error
