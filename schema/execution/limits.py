"""How much one operation may ask for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    tokens: int = 5_000
    depth: int = 20
    aliases: int = 500
    cost: int = 200_000
