"""Protocols and environments. They never change, so the cache holds these objects themselves."""

import orjson
import strawberry
from asyncpg import Record
from strawberry.scalars import JSON

from ...catalog.digests import Json
from ...catalog.refs import Kind
from ...db.reads import facts
from ..context import Context
from ..describing import attribute, field, object_type
from ..facts import FactKind
from .node import Node


@object_type
class Protocol(Node):
    """How runs were measured. Any difference in it, even the harness's version, makes another group."""

    spec: strawberry.Private[Json]
    digest: str = attribute("The digest of its manifest.")
    name: str = attribute("Its name, which is not part of its identity.")
    title: str | None = attribute("Its name for people.")
    harness: str = attribute("The program that ran and timed the kernels.")
    harness_version: str | None = attribute("The version of the harness.")
    timer: str = attribute("What took the time, such as `device_events`.")
    primary_statistic: str = attribute("The statistic that its runs report first.")
    correctness_reference: str | None = attribute("What outputs were checked against.")
    comparator: str | None = attribute("How outputs were compared with the reference.")
    comparability_family: str | None = attribute("The family of protocols that its source puts it in.")
    comparability_notes: str | None = attribute("What its source says about comparing its results.")
    manifest: JSON = attribute("The whole manifest.")

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.PROTOCOL.id(self.digest))


@object_type
class Environment(Node):
    """The hardware and software that runs were measured on. Any difference in it makes another group."""

    spec: strawberry.Private[Json]
    digest: str = attribute("The digest of its manifest.")
    name: str = attribute("Its name, which is not part of its identity.")
    title: str | None = attribute("Its name for people.")
    vendor: str = attribute("Who makes the GPU, such as `nvidia`.")
    gpu: str = attribute("The product, such as `NVIDIA B200`.")
    architecture: str = attribute("Such as `sm_100`, or `unknown` where the source doesn't say.")
    driver: str | None = attribute("The driver's version.")
    cuda_toolkit: str | None = attribute("The CUDA toolkit's version.")
    libraries: JSON = attribute("The version of each library, by name.")
    manifest: JSON = attribute("The whole manifest.")

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.ENVIRONMENT.id(self.digest))


def _shared_fields(row: Record) -> Json:
    manifest = orjson.loads(row["manifest"])
    names = {"name": manifest["metadata"]["name"], "title": manifest["metadata"].get("title")}
    return {"digest": row["digest"], "manifest": manifest, "spec": manifest["spec"], **names}


def _protocol(row: Record) -> Protocol:
    shared = _shared_fields(row)
    spec = shared["spec"]
    correctness, comparability = spec.get("correctness", {}), spec.get("comparability", {})
    return Protocol(
        harness=spec["harness"]["name"],
        harness_version=spec["harness"].get("version"),
        timer=spec["measurement"]["timer"],
        primary_statistic=spec["measurement"]["primaryStatistic"],
        correctness_reference=correctness.get("reference"),
        comparator=correctness.get("comparator"),
        comparability_family=comparability.get("family"),
        comparability_notes=comparability.get("notes"),
        **shared,
    )


def _environment(row: Record) -> Environment:
    shared = _shared_fields(row)
    hardware, software = shared["spec"]["hardware"], shared["spec"]["software"]
    return Environment(
        vendor=hardware["vendor"],
        gpu=hardware["product"],
        architecture=hardware["architecture"],
        driver=software.get("driver"),
        cuda_toolkit=software.get("cudaToolkit"),
        libraries=software.get("libraries", {}),
        **shared,
    )


PROTOCOLS = FactKind(facts.PROTOCOLS, _protocol)
ENVIRONMENTS = FactKind(facts.ENVIRONMENTS, _environment)


async def protocols_in(context: Context, rows: list[Record]) -> list[Protocol]:
    return await PROTOCOLS.load_many(context, [row["key"] for row in rows])


async def environments_in(context: Context, rows: list[Record]) -> list[Environment]:
    return await ENVIRONMENTS.load_many(context, [row["key"] for row in rows])
