"""Who computes it: projects and the revisions of their implementations."""

from typing import Annotated, Literal

from pydantic import Field

from .fields import (
    ABSENT,
    Commit,
    Digest,
    Name,
    Positive,
    Section,
    Text100,
    Text200,
    Text500,
    Text1000,
    Text2000,
    Token,
)


class Host(Section):
    kind: Literal["github", "huggingface", "gitlab", "other"]
    id: Text200


class Package(Section):
    ecosystem: Token
    name: Text200


class SoftwareProject(Section):
    name: Text200
    kind: Literal["library", "individual", "vendor"] = ABSENT
    repository: Text2000 = ABSENT
    homepage: Text2000 = ABSENT
    host: Host = ABSENT
    packages: list[Package] = ABSENT


class ProjectRevision(Section):
    repository: Text2000 = ABSENT
    commit: Commit = ABSENT
    version: Text100 = ABSENT
    tree_digest: Digest = ABSENT


class OperationLink(Section):
    spec_digest: Digest


class EntryPoint(Section):
    language: Token
    path: Text500 = ABSENT
    symbol: Text200 = ABSENT
    interface: Token = ABSENT


class Support(Section):
    hardware_architectures: list[Token]
    products_tested: list[Text100] = ABSENT
    axes: list[Text200] = ABSENT
    dtypes: list[Token]
    layouts: list[Annotated[str, Field(max_length=50)]] = ABSENT


class SourceFile(Section):
    content_digest: Digest
    file_name: Text200 = ABSENT
    size_bytes: Positive = ABSENT


class Install(Section):
    kind: Literal["git", "pip", "package", "container", "source"]
    repository: Text2000 = ABSENT
    commit: Commit = ABSENT
    package: Text200 = ABSENT
    version: Text100 = ABSENT
    command: Text1000 = ABSENT


class BuildVariant(Section):
    name: Name
    install: Install
    requirements: dict[Token, Text200] = ABSENT


class LicenseEvidence(Section):
    path: Text500
    digest: Digest = ABSENT


class Licensing(Section):
    declared: Text200 = ABSENT
    concluded: Text200 = ABSENT
    evidence: LicenseEvidence = ABSENT


class ImplementationRevision(Section):
    project_revision: ProjectRevision
    operation: OperationLink
    callable: EntryPoint
    support: Support
    source: SourceFile = ABSENT
    build_variants: list[BuildVariant] = ABSENT
    licensing: Licensing
