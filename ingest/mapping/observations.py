"""When a result was observed, and the log that came with it."""

from datetime import UTC, datetime

from ...catalog.digests import Json
from ...catalog.errors import Invalid
from ...catalog.instants import format_instant
from ..items import Artifact, Item, Notice
from ..options import ReadOptions
from .spelling import storable

_ASSUMED_UTC = Notice("Times with no zone were assumed to be UTC. --timezone sets another zone.")


def observed_at(time: datetime, options: ReadOptions) -> tuple[str, list[Item]]:
    """The instant as manifests write it, and a warning if its zone was assumed."""
    if not 1971 <= time.year < 9000:
        raise Invalid(f"{time.date()} can't be the date of a measurement.")
    if time.tzinfo:
        return format_instant(time), []
    instant = format_instant(time.replace(tzinfo=options.timezone or UTC))
    return instant, [] if options.timezone else [_ASSUMED_UTC]


def log_evidence(log: str | None) -> tuple[Json | None, list[Item]]:
    """A run's `evidence`, and the artifact that it links to."""
    if not log:
        return None, []
    artifact = Artifact.log(storable(log))
    link = {"uri": f"kernelindex:artifact/{artifact.digest}", "digest": artifact.digest}
    return {"logs": link}, [artifact]
