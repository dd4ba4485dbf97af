"""Who may do what."""

from dataclasses import dataclass, field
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
    WITHDRAW = "withdraw an attestation"
    RERUN = "record reruns"
    CORRECT = "correct runs"
    CORRECT_UPLOAD = "retract or reinstate uploads"
    ACCEPT = "accept regressions"
    MODERATE = "moderate attestations and reports"
    READ_PRIVATE = "read reports and the audit log"
    MANAGE_ACCOUNTS = "list, invite and change accounts"
    MANAGE_TOKENS = "list, make and revoke your tokens"
    SET_PASSWORD = "set your password"


# An action that is not listed takes an account, and no role.
ROLE_FOR = {
    Action.ATTEST: Role.CONTRIBUTOR,
    Action.WITHDRAW: Role.CONTRIBUTOR,
    Action.PUBLISH: Role.PUBLISHER,
    Action.RERUN: Role.RUNNER,
    Action.CORRECT: Role.MAINTAINER,
    Action.CORRECT_UPLOAD: Role.PUBLISHER,
    Action.ACCEPT: Role.PUBLISHER,
    Action.MODERATE: Role.MAINTAINER,
    Action.READ_PRIVATE: Role.MAINTAINER,
    Action.MANAGE_ACCOUNTS: Role.MAINTAINER,
}
# A publisher corrects its own uploads and accepts its projects' regressions, and a maintainer any.
_OTHER_ROLE_FOR = {Action.CORRECT_UPLOAD: Role.MAINTAINER, Action.ACCEPT: Role.MAINTAINER}

# A night's upload is large, so a token that may publish gets this many times the usual time for one.
PUBLISHERS_TIME = 10


@dataclass(frozen=True, slots=True)
class Account:
    """A caller's account, within the limits of the token that the caller sent or signed in with."""

    id: int
    name: str
    roles: frozenset[Role]
    # Those that the caller's token is limited to. With none, it has no limit.
    projects: tuple[str, ...] = ()
    # Those that the account has and the token was not given.
    withheld_roles: frozenset[Role] = frozenset()
    token_id: int | None = None
    # Anyone can have many sessions and self-made tokens, so limits on traffic count them together.
    counts_as_account: bool = False
    # The caller's token or session. Secrets that must be shown again to the same caller are derived from it.
    credential: str = field(default="", repr=False, compare=False)

    @property
    def is_member(self) -> bool:
        """Whether the account has a role, which is what reading a private catalog takes."""
        return bool(self.roles or self.withheld_roles)

    @property
    def is_limited(self) -> bool:
        """Whether the caller's token may do less than its account."""
        return bool(self.projects or self.withheld_roles)

    def covers(self, slug: str, name: str, *, described: bool) -> bool:
        """Whether the caller's token reaches this project."""
        return not self.projects or any(
            is_called(each, slug, name, described=described) for each in self.projects
        )


def _roles_for(action: Action) -> list[Role]:
    return [table[action] for table in (ROLE_FOR, _OTHER_ROLE_FOR) if action in table]


def may(viewer: Account | None, action: Action) -> bool:
    # An author who lost the role may still take back their words, but not with a token that was given less.
    if action is Action.WITHDRAW and viewer is not None and not viewer.is_limited:
        return True
    return viewer is not None and (action not in ROLE_FOR or not viewer.roles.isdisjoint(_roles_for(action)))


def require(viewer: Account | None, action: Action) -> Account:
    if viewer is None:
        raise Unauthenticated(
            f"To {action.value}, sign in, or send a token as `Authorization: Bearer <token>`."
        )
    if not may(viewer, action):
        role = " or ".join(each.name for each in _roles_for(action))
        needed = f"To {action.value}, you need the {role} role"
        if viewer.withheld_roles.isdisjoint(_roles_for(action)):
            raise Forbidden(f"{needed}, which {viewer.name} does not have.")
        raise Forbidden(
            f"{needed}. Your account has it, but this token does not. "
            "Use a token that has it, or sign in with your password or provider."
        )
    return viewer
