"""Where the dashboard listens, and whom it answers."""

from __future__ import annotations

import contextlib
import hmac
import ipaddress
import re
import secrets
import socket
from dataclasses import dataclass

LOOPBACK, USUAL_PORT = "127.0.0.1", 9000
_PORTS_TRIED = 20
_TOKEN = re.compile(r"[\w-]{16,256}", re.ASCII)
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


@dataclass(frozen=True)
class Access:
    is_local: bool
    token: str | None

    @classmethod
    def at(cls, address: str, token: str | None = None) -> Access:
        """An address that other machines can reach always has a token."""
        if token is not None and not _TOKEN.fullmatch(token):
            raise ValueError("a token is 16 to 256 letters, digits, dashes and underscores")
        is_local = _is_loopback(address)
        return cls(is_local, token or (None if is_local else secrets.token_urlsafe(24)))

    def allows_host(self, header: str) -> bool:
        """Any site can point a name of its own at loopback, but cannot be called `localhost`.

        The port is free, since a tunnel changes it.
        """
        match = _HOST_HEADER.fullmatch(header.lower())
        return match is not None and (not self.is_local or _is_loopback(match[1] or match[2]))

    def allows_token(self, given: str) -> bool:
        return self.token is None or (given.isascii() and hmac.compare_digest(given, self.token))


@dataclass(frozen=True)
class Door:
    """A socket that is listening already, so that its address can be given out at once."""

    listener: socket.socket
    access: Access

    @classmethod
    def open(cls, host: str = LOOPBACK, port: int | None = None, token: str | None = None) -> Door:
        """Without a `port`, it takes the usual one, or else another that is free."""
        family, *_, place = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        access = Access.at(address := str(place[0]), token)
        for each in range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED) if port is None else ():
            with contextlib.suppress(OSError):
                return cls(socket.create_server((address, each), family=family), access)
        return cls(socket.create_server((address, port or 0), family=family), access)

    @property
    def port(self) -> int:
        return int(self.listener.getsockname()[1])

    @property
    def address(self) -> str:
        host = self.listener.getsockname()[0]
        if ipaddress.ip_address(host).is_unspecified:
            host = socket.gethostname()
        place = f"[{host}]" if ":" in host else host
        query = f"?token={self.access.token}" if self.access.token else ""
        return f"http://{place}:{self.port}/{query}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
