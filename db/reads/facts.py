"""Reading what never changes once it is `settled`. The first column of each row is its key."""

from collections.abc import Sequence

from asyncpg import Record

from ..connections.session import Session

RUNS = """
    SELECT r.digest, m.manifest, s.slug AS source, r.published_at, r.recorded_at, true AS settled
    FROM runs r JOIN run_manifests m ON m.run_id = r.id JOIN sources s ON s.id = r.source_id
    WHERE r.digest {}"""
IMPLEMENTATIONS = """
    SELECT i.digest, i.manifest, i.name, i.revision, p.slug AS project,
           i.manifest IS NOT NULL AND p.slug IS NOT NULL AS settled
    FROM implementations i LEFT JOIN projects p ON p.id = i.project_id
    WHERE i.digest {}"""
PROJECTS = "SELECT slug, name, url, manifest, manifest IS NOT NULL AS settled FROM projects WHERE slug {}"
WORKLOADS = (
    "SELECT digest, manifest, correctness_key, manifest IS NOT NULL AS settled FROM workloads WHERE digest {}"
)
OPERATIONS = "SELECT digest, slug, name, manifest, true AS settled FROM operations WHERE digest {}"
PROTOCOLS = "SELECT digest, manifest, true AS settled FROM protocols WHERE digest {}"
ENVIRONMENTS = "SELECT digest, manifest, true AS settled FROM environments WHERE digest {}"
# Settled for as long as the revision that it is cached under.
SOURCES = (
    "SELECT slug, name, url, license, attribution, illustrative, true AS settled FROM sources WHERE slug {}"
)
# By digest or by comparison key.
GROUPS = """
    SELECT named.name, g.digest, g.key, g.title, w.digest AS workload, p.digest AS protocol,
           e.digest AS environment, g.metric, g.statistic, g.unit, g.operation_id IS NOT NULL AS settled
    FROM groups g
    JOIN workloads w ON w.id = g.workload_id
    JOIN protocols p ON p.id = g.protocol_id
    JOIN environments e ON e.id = g.environment_id,
    LATERAL (VALUES (g.digest), (g.key)) named (name)
    WHERE (g.digest {0} OR g.key {0}) AND named.name {0}"""


async def fetch_facts(session: Session, statement: str, keys: Sequence[str]) -> list[Record]:
    if len(keys) == 1:
        return await session.fetch_facts(statement.format("= $1::text"), keys[0])
    return await session.fetch_facts(statement.format("= ANY($1::text[])"), keys)
