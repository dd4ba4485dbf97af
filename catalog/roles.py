"""Who may do what."""

from dataclasses import dataclass
from enum import Enum

from .errors import Forbidden, Unauthenticated
from .projects import is_called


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
    CORRECT_UPLOAD = "retract or reinstate uploads"
    MODERATE = "moderate attestations and reports"
    READ_PRIVATE = "read reports and the audit log"


ROLE_FOR = {
    Action.ATTEST: Role.CONTRIBUTOR,
    Action.PUBLISH: Role.PUBLISHER,
    Action.RERUN: Role.RUNNER,
    Action.CORRECT: Role.MAINTAINER,
    Action.CORRECT_UPLOAD: Role.PUBLISHER,
    Action.MODERATE: Role.MAINTAINER,
    Action.READ_PRIVATE: Role.MAINTAINER,
}
# A publisher corrects its own uploads, and a maintainer any.
_OTHER_ROLE_FOR = {Action.CORRECT_UPLOAD: Role.MAINTAINER}

# A night's upload is large, so a token that may publish gets this many times the usual time for one.
PUBLISHERS_TIME = 10


@dataclass(frozen=True, slots=True)
class Account:
    id: int
    name: str
    roles: frozenset[Role]
    # Those that the caller's token is limited to. With none, it has no limit.
    projects: tuple[str, ...] = ()

    def covers(self, slug: str, name: str, *, described: bool) -> bool:
        """Whether the caller's token reaches this project."""
        return not self.projects or any(
            is_called(each, slug, name, described=described) for each in self.projects
        )


def _roles_for(action: Action) -> list[Role]:
    return [table[action] for table in (ROLE_FOR, _OTHER_ROLE_FOR) if action in table]


def may(viewer: Account | None, action: Action) -> bool:
    return viewer is not None and not viewer.roles.isdisjoint(_roles_for(action))


def require(viewer: Account | None, action: Action) -> Account:
    if viewer is None:
        raise Unauthenticated(f"To {action.value}, send a token as `Authorization: Bearer <token>`.")
    if not may(viewer, action):
        role = " or ".join(each.name for each in _roles_for(action))
        raise Forbidden(f"To {action.value} takes the {role} role, which {viewer.name} does not have.")
    return viewer
