"""Where the API listens, and with which certificate."""

import ipaddress
import os
import socket
import ssl
from typing import Any

from jurystream.errors import JurystreamError
from jurystream.settings import Settings, SettingsError
from jurystream.settings.api import API_PORT


def _address(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    family, *_, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
    return family, address


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(_address(host, 0)[1][0]).is_loopback


def bind(settings: Settings) -> socket.socket:
    host, port = settings.host, API_PORT if settings.api_port is None else settings.api_port
    try:
        if not settings.api_keys and not is_loopback(host):
            raise SettingsError(f"anyone who reaches {host} could use the API: set JURYSTREAM_API_KEYS first")
        family, address = _address(host, port)
        return socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise JurystreamError(f"cannot listen on {host}:{port}: {cause}. Change host or api_port") from None


def tls_of(settings: Settings) -> ssl.SSLContext | None:
    if not settings.api_cert_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.api_cert_file, settings.api_key_file, password="")
    except OSError as error:
        raise SettingsError(
            "api_cert_file and api_key_file must be a readable certificate and its key, in PEM and with no "
            f"password: {error}"
        ) from None
    return context
