"""What a request's headers say that it sends and accepts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

JSON = b"application/json"
GRAPHQL_JSON = b"application/graphql-response+json"
EVENT_STREAM = b"text/event-stream"
HTML = b"text/html"

# Clients send few different values, so each is parsed once. Real ones are far shorter than this.
MAX_HEADER_LENGTH = 500


@dataclass(frozen=True, slots=True, eq=False)
class Accepts:
    json: bytes | None
    """The type of JSON to answer in, if any will do."""
    stream: bool
    prefers_html: bool
    gzip: bool


def accepts(headers: Mapping[bytes, bytes]) -> Accepts:
    return _accepts(
        headers.get(b"accept", b"")[:MAX_HEADER_LENGTH] or b"*/*",
        headers.get(b"accept-encoding", b"")[:MAX_HEADER_LENGTH],
    )


def sends_json(headers: Mapping[bytes, bytes]) -> bool:
    """Browsers let any site post the other types, and JSON only with the server's consent."""
    content_type = headers.get(b"content-type", b"")
    if content_type == JSON:
        return True
    media_type, *parameters = content_type.lower().replace(b" ", b"").replace(b'"', b"").split(b";")
    charsets = {parameter for parameter in parameters if parameter.startswith(b"charset=")}
    return media_type == JSON and charsets <= {b"charset=utf-8", b"charset=utf8"}


def sends_gzip(headers: Mapping[bytes, bytes]) -> bool:
    return headers.get(b"content-encoding", b"").lower() == b"gzip"


@lru_cache(maxsize=256)
def _accepts(accept: bytes, accept_encoding: bytes) -> Accepts:
    types, encodings = _weights(accept), _weights(accept_encoding)
    # A wildcard stands for plain JSON, which is what clients that predate the other type expect.
    plain = types.get(JSON, types.get(b"application/*", types.get(b"*/*", 0)))
    modern = types.get(GRAPHQL_JSON, 0)
    best = max(plain, modern)
    html = types.get(HTML, 0)
    return Accepts(
        json=None if best == 0 else GRAPHQL_JSON if modern >= plain else JSON,
        stream=types.get(EVENT_STREAM, 0) > 0,
        prefers_html=html > 0 and html >= best and html > max(types.get(JSON, 0), modern),
        gzip=encodings.get(b"gzip", encodings.get(b"*", 0)) > 0,
    )


def _weights(header: bytes) -> dict[bytes, float]:
    weights = {}
    for item in header.lower().split(b","):
        name, *parameters = (part.strip() for part in item.split(b";"))
        quality = next((parameter[2:] for parameter in parameters if parameter.startswith(b"q=")), b"1")
        try:
            weights[name] = float(quality)
        except ValueError:
            weights[name] = 1
    return weights
