"""The stylesheet and the icon. Pages name each with its version, so browsers may cache it indefinitely."""

from hashlib import sha256
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_MEDIA_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
_CONTENTS = {name: (Path(__file__).parent / "static" / name).read_bytes() for name in _MEDIA_TYPES}
VERSIONS = {name: sha256(content).hexdigest()[:12] for name, content in _CONTENTS.items()}


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _CONTENTS:
        raise HTTPException(404)
    # During an upgrade an old server may be asked for the new version, and its answer must not be kept.
    current = request.query_params.get("v") == VERSIONS[name]
    headers = {"cache-control": "public, max-age=31536000, immutable" if current else "no-cache"}
    return Response(_CONTENTS[name], headers=headers, media_type=_MEDIA_TYPES[name])
