"""How much one operation may ask for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    tokens: int = 5_000
    depth: int = 20
    aliases: int = 500
    cost: int = 1_000_000
    # These are budgets, checked while it runs.
    server_seconds: float = 5
    database_seconds: float = 15
    response_bytes: float = 32 * 1024 * 1024


# The rest are not for tuning. They bound the work of reading a request, far above any honest one.
MAX_CHARACTERS = 100_000
MAX_LINES = 10_000  # Finding the line of an error takes a pass over the lines before it.
MAX_NAME_LENGTH = 128  # An alias is repeated in every row of the response.
MAX_NESTING = 64
MAX_REPEATS = 32
MAX_VARIABLE_VALUES = 10_000
MAX_NUMBER_LENGTH = 40
EXPANSION_FACTOR = 4  # How many times the token limit a document may reach with its fragments written out.
