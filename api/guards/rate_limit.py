"""The limit on a client's requests in a minute, which all the workers of one server share."""

import mmap
import os
from hashlib import blake2b
from time import monotonic

from ..refusals import Reason, Refusal

BUCKETS = 1 << 19
WINDOW_SECONDS = 60


class RateLimit:
    """A client may spend a minute's allowance at once, and regains it evenly over a minute.

    A bucket is one number: the time at which it will be full again. Clients are hashed into a table of
    fixed size that the workers share, so a flood of addresses takes no memory. The table has no lock:
    two workers that count the same client in the same microsecond count only one request.
    """

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._full_at = memoryview(mmap.mmap(-1, BUCKETS * 8)).cast("d")
        # Without the secret nobody can choose an address that shares another's bucket.
        self._secret = os.urandom(16)

    def spend(self, client: str) -> None:
        if self._per_minute:
            bucket = self._bucket(client)
            self._full_at[bucket] = self._after_one_more(bucket)

    def check(self, client: str) -> None:
        """Refuse as `spend` would, but spend nothing."""
        if self._per_minute:
            self._after_one_more(self._bucket(client))

    def _bucket(self, client: str) -> int:
        return int.from_bytes(blake2b(self._secret + client.encode(), digest_size=4).digest()) % BUCKETS

    def _after_one_more(self, bucket: int) -> float:
        now = monotonic()
        debt = max(self._full_at[bucket] - now, 0) + WINDOW_SECONDS / self._per_minute
        if debt > WINDOW_SECONDS:
            message = f"Too many requests: the limit is {self._per_minute} a minute."
            raise Refusal(Reason.RATE_LIMITED, message, retry_after=debt - WINDOW_SECONDS)
        return now + debt
