"""What the person who imports can say that the files don't."""

from dataclasses import dataclass, field
from datetime import tzinfo


@dataclass(frozen=True, slots=True)
class ReadOptions:
    source: str | None = None
    project: str | None = None
    revision: str | None = None
    timezone: tzinfo | None = None
    axes: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)
