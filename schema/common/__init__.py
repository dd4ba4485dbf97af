"""What the types of every subject are built from."""

from . import enums as enums
