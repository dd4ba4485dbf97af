"""Who may do what."""

from dataclasses import dataclass
from enum import Enum

from .errors import Forbidden, Unauthenticated


class Role(Enum):
    CONTRIBUTOR = "contributor"
    PUBLISHER = "publisher"
    RUNNER = "runner"
    MAINTAINER = "maintainer"


class Action(Enum):
    ATTEST = "attest to runs"
    PUBLISH = "publish runs"
    RERUN = "record reruns"
    CORRECT = "correct runs"
    MODERATE = "moderate attestations and reports"
    READ_PRIVATE = "read reports and the audit log"


ROLE_FOR = {
    Action.ATTEST: Role.CONTRIBUTOR,
    Action.PUBLISH: Role.PUBLISHER,
    Action.RERUN: Role.RUNNER,
    Action.CORRECT: Role.MAINTAINER,
    Action.MODERATE: Role.MAINTAINER,
    Action.READ_PRIVATE: Role.MAINTAINER,
}


@dataclass(frozen=True, slots=True)
class Account:
    id: int
    name: str
    roles: frozenset[Role]


def may(viewer: Account | None, action: Action) -> bool:
    return viewer is not None and ROLE_FOR[action] in viewer.roles


def require(viewer: Account | None, action: Action) -> Account:
    if viewer is None:
        raise Unauthenticated(f"To {action.value}, send a token as `Authorization: Bearer <token>`.")
    if not may(viewer, action):
        role = ROLE_FOR[action].name
        raise Forbidden(f"To {action.value} takes the {role} role, which {viewer.name} does not have.")
    return viewer
