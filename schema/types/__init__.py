"""The GraphQL types, by subject. Modules import each other whole, for the types form cycles."""

from . import enums as enums
