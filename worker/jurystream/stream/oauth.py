"""Tokens for SASL OAUTHBEARER, by OAuth's client credentials grant. Both Kafka clients share them."""

import asyncio
import base64
import json
import threading
import time
import urllib.request
from functools import cache
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from pydantic import SecretStr

from jurystream.errors import JurystreamError
from jurystream.settings import Settings

LARGEST_ANSWER = 100_000


class TokenError(JurystreamError):
    def __init__(self, cause: str, passing: bool) -> None:
        super().__init__(f"no token from kafka_token_url: {cause}")
        self.passing = passing


class Tokens(AbstractTokenProvider):
    def __init__(self, url: str, client: str, secret: SecretStr, scope: str | None, extensions: str) -> None:
        self.url, self.client, self.secret, self.scope = url, client, secret, scope
        self._extensions = dict(pair.split("=", 1) for pair in extensions.split(",") if pair)
        self._token, self._expiry, self._renewal = "", 0.0, 0.0
        self._lock = threading.Lock()

    @classmethod
    def of(cls, settings: Settings) -> "Tokens":
        client = settings.kafka_token_url, settings.kafka_username, settings.kafka_password
        return _shared(*client, settings.kafka_token_scope, settings.kafka_token_extensions or "")

    def current(self) -> tuple[str, float]:
        """A token and when it expires. It is renewed at half its life, and serves on if that fails."""
        with self._lock:
            if (now := time.time()) >= self._renewal:
                try:
                    self._token, life = self._request()
                    self._expiry, self._renewal = now + life, now + life / 2
                except TokenError:
                    if now >= self._expiry:
                        raise
            return self._token, self._expiry

    def _request(self) -> tuple[str, float]:
        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        request = urllib.request.Request(self.url, urlencode(form).encode())
        login = f"{quote_plus(self.client)}:{quote_plus(self.secret.get_secret_value())}"
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        try:
            with urllib.request.urlopen(request, timeout=5) as response:
                answer = json.loads(response.read(LARGEST_ANSWER))
            return str(answer["access_token"]), float(answer.get("expires_in", 300))
        except HTTPError as error:
            raise TokenError(
                f"it answered {error.code}", passing=error.code >= 500 or error.code == 429
            ) from None
        except (OSError, HTTPException) as error:
            raise TokenError(str(error), passing=True) from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise TokenError("its answer is no JSON with an access_token", passing=False) from None

    def for_librdkafka(self, _: str | None) -> tuple[str, float, str, dict[str, str]]:
        return *self.current(), self.client, self._extensions

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(self.current))[0]
        except TokenError as error:  # aiokafka tries again after this kind of error
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


_shared = cache(Tokens)
