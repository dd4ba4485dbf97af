"""`kernelrank publish`."""

import shlex
from typing import Annotated

from typer import Option

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from .client import Server, Token, Url, ask
from .reading_flags import Files, ReadingFlags, with_reading_flags
from .sending import MESSAGES, sending
from .terminal import counted, show, show_json, warn

_PUBLISH = """mutation Publish($documents: [DocumentInput!]!) {
  runsPublish(documents: $documents) { added unchanged upload { id } runs { upload { id at } } %s }
}"""


@with_reading_flags
def publish(
    names: Files,
    reading: ReadingFlags,
    url: Url = None,
    token: Token = None,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
) -> None:
    """Send results to a server as one upload: all of them, or none. Sending them again changes nothing."""
    if url is None:
        raise Invalid("Name a server with --url or KERNELRANK_URL. For the local catalog, use `import`.")
    server = Server.at(url, token)
    server.require_token("publish")
    with reading.documents(names, server.token_for) as documents:
        sent = sending(documents)
    payload = ask(server, _PUBLISH % MESSAGES, {"documents": sent.documents}, sent.explained)
    warnings = [*sent.warnings, *map(sent.explained, payload["notices"])]
    made = payload["upload"] and payload["upload"]["id"]
    earlier = _earlier_uploads(payload["runs"], made)
    upload = made or next(iter(earlier), None)
    if as_json:
        counts = {name: payload[name] for name in ("added", "unchanged")}
        show_json({**counts, "upload": upload, "warnings": warnings})
        return
    warn(*warnings)
    if made:
        show(f"Added {counted(payload['added'], 'run')} as upload {made}.")
    else:
        show("The last attempt added nothing." if server.retried else "Added nothing.")
    if payload["unchanged"]:
        more = f" and {counted(len(earlier) - 1, 'older one')}" * (len(earlier) > 1)
        where = f", in upload {earlier[0]}{more}" if earlier else ""
        show(f"Already stored: {counted(payload['unchanged'], 'run')}{where}.")
    # An attempt whose reply was lost may have made the upload.
    if upload and (made or server.retried):
        undo = ["kernelrank", "upload", "retract", upload, "--reason", "Published by mistake"]
        show(f"To undo it: {shlex.join([*undo, '--url', server.site])}")


def _earlier_uploads(runs: list[Json], made: str | None) -> list[str]:
    """The ids of the other uploads that hold these runs, newest first."""
    times = {run["upload"]["id"]: run["upload"]["at"] for run in runs if run["upload"]}
    return sorted(times.keys() - {made}, key=times.__getitem__, reverse=True)
