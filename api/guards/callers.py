"""Identifying the caller of a request, and counting the request against its rate limit."""

import ipaddress
import re
from dataclasses import dataclass
from functools import lru_cache

from starlette.types import Scope

from ...catalog.errors import Unauthenticated
from ...catalog.roles import Account
from ...db.connections.pool import Pool, current_client
from ...db.trust.accounts import authenticate
from .capacity import TimedRequest
from .rate_limit import RateLimit

_BEARER = re.compile(r"\s*bearer +([!-~]{1,512})\s*", re.IGNORECASE | re.ASCII)


@dataclass(slots=True)
class Caller:
    address: str
    token: str | None = None
    account: Account | None = None

    @property
    def client(self) -> str:
        """What limits are counted against."""
        return self.address if self.token is None else f"token {self.token}"


class Callers:
    def __init__(self, primary: Pool, rate_limit: RateLimit) -> None:
        self._primary = primary
        self._rate_limit = rate_limit

    async def admit(self, address: str, authorization: str | None, timed: TimedRequest) -> Caller:
        """Count one request, find the account that an `Authorization` header stands for, and work for that client."""
        if authorization is None:
            self._rate_limit.spend(address)
            current_client.set(address)
            return Caller(address)
        # Counted apart from the address's other requests, so that those can't lock out a valid token.
        guesses = f"wrong tokens from {address}"
        self._rate_limit.check(guesses)
        try:
            if (bearer := _BEARER.fullmatch(authorization)) is None:
                raise Unauthenticated("The Authorization header must read `Bearer <token>`.")
            caller = Caller(address, bearer[1])
            self.count(caller)
            # Made-up tokens must not each get a share, nor a valid one wait behind the address's slow reads.
            look_ups = f"token look-ups from {address}"
            current_client.set(look_ups)
            timed.start(look_ups)
            await self.confirm(caller)
            timed.pause()
        except Unauthenticated:
            self._rate_limit.spend(guesses)
            self._rate_limit.spend(address)
            raise
        current_client.set(caller.client)
        return caller

    def count(self, caller: Caller) -> None:
        self._rate_limit.spend(caller.client)

    async def confirm(self, caller: Caller) -> None:
        """Look the token up again. It may have expired or been revoked since the connection opened."""
        if caller.token is not None:
            caller.account = await authenticate(self._primary, caller.token)


def address_of(scope: Scope) -> str:
    host: str = scope["client"][0] if scope.get("client") else "unknown"
    return _ipv6_client(host[:64]) if ":" in host else host[:64]


@lru_cache(maxsize=1024)
def _ipv6_client(host: str) -> str:
    """The address's /64 network, because providers give each customer a whole one."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
