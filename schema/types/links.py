"""The types that fields link to in cycles. Strawberry resolves these once every module is loaded."""

from typing import TYPE_CHECKING

from strawberry import LazyType

if TYPE_CHECKING:
    from .artifacts import Artifact as Artifact
    from .attestations import Attestation as Attestation
    from .attestations import AttestationSummary as AttestationSummary
    from .boards import Board as Board
    from .boards import Standing as Standing
    from .comparisons import Comparison as Comparison
    from .differences import Difference as Difference
    from .groups import ComparisonGroup as ComparisonGroup
    from .history import RankChange as RankChange
    from .history import Record as Record
    from .placements import Placement as Placement
    from .related import RelatedGroup as RelatedGroup
    from .runs import Run as Run
    from .software import Implementation as Implementation
    from .software import Project as Project
    from .work import Workload as Workload
else:
    Artifact = LazyType("Artifact", ".artifacts", __package__)
    Attestation = LazyType("Attestation", ".attestations", __package__)
    AttestationSummary = LazyType("AttestationSummary", ".attestations", __package__)
    Standing = LazyType("Standing", ".boards", __package__)
    Board = LazyType("Board", ".boards", __package__)
    Placement = LazyType("Placement", ".placements", __package__)
    Comparison = LazyType("Comparison", ".comparisons", __package__)
    Difference = LazyType("Difference", ".differences", __package__)
    ComparisonGroup = LazyType("ComparisonGroup", ".groups", __package__)
    Record = LazyType("Record", ".history", __package__)
    RankChange = LazyType("RankChange", ".history", __package__)
    RelatedGroup = LazyType("RelatedGroup", ".related", __package__)
    Run = LazyType("Run", ".runs", __package__)
    Implementation = LazyType("Implementation", ".software", __package__)
    Project = LazyType("Project", ".software", __package__)
    Workload = LazyType("Workload", ".work", __package__)
