"""Signing a message as Standard Webhooks specifies, and posting it. No error names the URL or quotes the reply."""

import asyncio
import base64
import logging
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import httpx
import orjson
import standardwebhooks

from ... import __version__
from ...catalog.errors import Invalid, KernelrankError
from ...db.webhooks import Webhook
from ...ingest.http_client import seconds_asked_for
from .messages import Message

ANSWER_SECONDS = 15
# Only the status counts. The body is read so that the connection can be used again, which is worth this much.
BODY_SECONDS, MAX_BODY_BYTES = 1, 64 * 1024

# httpx logs the URL of every request at the level INFO.
logging.getLogger("httpx").setLevel(logging.WARNING)

_tls_context = cache(httpx.create_ssl_context)


class NotDelivered(KernelrankError):
    """`wait` is the seconds that the receiver asked for, and `gone` says that it wants no more messages."""

    def __init__(self, message: str, *, wait: float = 0, gone: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.gone = gone


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def origin_of(url: str) -> str:
    """The part of a URL that may be shown, for the rest is often a credential. Raises Invalid for a bad URL."""
    with suppress(httpx.InvalidURL, UnicodeError):
        parts = httpx.URL(url)
        usable = parts.scheme in ("http", "https") and parts.host and url.split() == [url]
        if usable and (parts.port is None or 0 < parts.port < 65_536):
            return f"{parts.scheme}://{parts.netloc.decode()}"
    raise Invalid(
        "The URL should be a web address with no spaces, such as https://hooks.example.org/kernels."
    )


def new_client() -> httpx.AsyncClient:
    """For one webhook, so that it shares no cookies and no limit on connections with another."""
    headers = {"User-Agent": f"kernelrank/{__version__}", "Content-Type": "application/json"}
    return httpx.AsyncClient(headers=headers, verify=_tls_context(), timeout=None, follow_redirects=False)


async def post(client: httpx.AsyncClient, webhook: Webhook, message: Message) -> None:
    """Raises NotDelivered unless the answer is a 2xx."""
    body = orjson.dumps(message.body)
    request = client.build_request(
        "POST", webhook.url, content=body, headers=_signed_headers(webhook.secret, message.id, body)
    )
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            reply = await client.send(request, stream=True)
    except TimeoutError:
        raise NotDelivered(f"No answer came in {ANSWER_SECONDS} seconds.") from None
    except httpx.ConnectError as error:
        cause = str(error).replace(request.url.host, "the host")
        raise NotDelivered(f"The connection failed: {cause}".rstrip(". :") + ".") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise NotDelivered(f"No valid answer came ({type(error).__name__}).") from None
    await _discard_body(reply)
    if not reply.is_success:
        status = f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}".strip()
        raise NotDelivered(
            f"The receiver answered {status}." + " Redirects are not followed." * reply.is_redirect,
            wait=seconds_asked_for(reply),
            gone=reply.status_code == httpx.codes.GONE,
        )


def _signed_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(message_id, now, body),
    }


async def _discard_body(reply: httpx.Response) -> None:
    try:
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(BODY_SECONDS):
                async for _ in reply.aiter_raw():
                    if reply.num_bytes_downloaded > MAX_BODY_BYTES:
                        break
    finally:
        await reply.aclose()
