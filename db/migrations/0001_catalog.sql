-- Manifests, runs and the groups that they fall into.

CREATE EXTENSION IF NOT EXISTS pg_trgm;

-- Bytewise order lets a digest prefix be looked up as a range.
CREATE DOMAIN content_digest AS text COLLATE "C" CHECK (VALUE ~ '^sha256:[0-9a-f]+$' AND length(VALUE) = 71);

CREATE TYPE run_status AS ENUM (
    'passed', 'incorrect_shape', 'incorrect_dtype', 'incorrect_numerical', 'compile_error', 'runtime_error',
    'timeout', 'resource_exceeded', 'invalid_reference', 'policy_violation', 'suspected_reward_hack',
    'incomplete_evidence', 'revoked'
);

-- 0 REPORTED, 1 REPRODUCIBLE, 2 VERIFIED, 3 REPLICATED. Confirmations are counted by distinct runner.
CREATE FUNCTION evidence_level(reproducible boolean, confirmations bigint) RETURNS smallint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN confirmations >= 2 THEN 3 WHEN confirmations = 1 THEN 2 WHEN reproducible THEN 1 ELSE 0 END;

-- Its one row is the lock that writers take turns on.
CREATE TABLE catalog_state (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version bigint NOT NULL DEFAULT 0,
    changed_at timestamptz NOT NULL DEFAULT date_trunc('milliseconds', now())
);
INSERT INTO catalog_state DEFAULT VALUES;

CREATE TABLE accounts (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE CHECK (length(name) BETWEEN 1 AND 200),
    roles text[] NOT NULL DEFAULT '{}' CHECK (roles <@ '{contributor,publisher,runner,maintainer}')
);

CREATE TABLE sources (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    slug text NOT NULL UNIQUE,
    name text NOT NULL,
    url text,
    license text,
    attribution text,
    illustrative boolean NOT NULL,
    -- Rises when a later import says more about the source, so that cached copies are left behind.
    revision integer NOT NULL DEFAULT 0
);

CREATE TABLE source_metrics (name text PRIMARY KEY);

CREATE TABLE projects (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    slug text NOT NULL UNIQUE,
    -- The slug that its files give. `slug` differs when another project had it first.
    given_slug text NOT NULL,
    name text NOT NULL,
    url text,
    manifest json
);
CREATE INDEX ON projects (given_slug);
CREATE INDEX ON projects (lower(name));

CREATE TABLE operations (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    slug text NOT NULL UNIQUE,
    name text NOT NULL,
    family text NOT NULL,
    dtypes text[] NOT NULL,
    constants jsonb NOT NULL,
    tags text[] NOT NULL DEFAULT '{}',
    aliases text[] NOT NULL DEFAULT '{}',
    words text NOT NULL DEFAULT '',
    manifest json NOT NULL
);
CREATE INDEX ON operations (lower(name));
CREATE INDEX ON operations (family);
CREATE INDEX ON operations USING gin (aliases);
CREATE INDEX ON operations USING gin (words gin_trgm_ops);

-- A run may name a workload or an implementation whose manifest arrives later, or never.
CREATE TABLE workloads (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    operation_digest content_digest,
    correctness_key content_digest,
    dtypes text[],
    cases jsonb,
    manifest json,
    CHECK (num_nulls(operation_digest, correctness_key, dtypes, cases, manifest) IN (0, 5))
);
CREATE INDEX ON workloads (operation_digest);
CREATE INDEX ON workloads USING gin (cases jsonb_path_ops);

CREATE TABLE implementations (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    project_id integer REFERENCES projects,
    name text,
    revision text,
    has_source boolean,
    manifest json,
    CHECK ((has_source IS NULL) = (manifest IS NULL))
);

CREATE TABLE protocols (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    name text NOT NULL,
    manifest json NOT NULL
);
CREATE INDEX ON protocols (name);

CREATE TABLE environments (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    name text NOT NULL,
    gpu text NOT NULL,
    gpu_words text[] NOT NULL,
    manifest json NOT NULL
);
CREATE INDEX ON environments (name);

CREATE TABLE groups (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    workload_id integer NOT NULL REFERENCES workloads,
    protocol_id integer NOT NULL REFERENCES protocols,
    environment_id integer NOT NULL REFERENCES environments,
    metric text NOT NULL,
    statistic text NOT NULL,
    unit text NOT NULL,
    -- What its first run called the benchmark: the title until the operation is known.
    subject text,
    key content_digest UNIQUE,
    operation_id integer REFERENCES operations,
    title text NOT NULL DEFAULT '',
    -- Tallies of its runs, brought up to date by every write that touches it.
    run_count integer NOT NULL DEFAULT 0,
    ranked_count integer NOT NULL DEFAULT 0,
    source_ids integer[] NOT NULL DEFAULT '{}',
    source_native boolean NOT NULL DEFAULT false,
    has_intervals boolean NOT NULL DEFAULT false,
    last_observed_at timestamptz NOT NULL DEFAULT '-infinity',
    -- Only for telling when to emit LEADER_CHANGED. Queries work the leader out.
    announced_leader_id bigint,
    UNIQUE (workload_id, protocol_id, environment_id, metric, statistic, unit),
    CHECK (ranked_count BETWEEN 0 AND run_count)
);
CREATE INDEX ON groups (run_count, id);
CREATE INDEX ON groups (last_observed_at, id);
CREATE INDEX ON groups (lower(title), id);
CREATE INDEX ON groups (operation_id);
CREATE INDEX ON groups (environment_id);
CREATE INDEX ON groups (protocol_id);
CREATE INDEX ON groups USING gin (source_ids);

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    observed_at timestamptz NOT NULL,
    published_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL,
    -- When its project became known, and when it became reproducible: a RECORDED board needs both.
    attributed_at timestamptz,
    reproducible_at timestamptz,
    -- The primary value, signed so that lower is better. Null where the run has a flaw that unranks it.
    sort_value double precision CHECK (sort_value <> 0 AND abs(sort_value) < 'Infinity'),
    -- Its confidence interval. With none, low is above high.
    low double precision NOT NULL,
    high double precision NOT NULL,
    source_id integer NOT NULL REFERENCES sources,
    implementation_id integer NOT NULL REFERENCES implementations,
    project_id integer REFERENCES projects,
    workload_id integer NOT NULL REFERENCES workloads,
    protocol_id integer NOT NULL REFERENCES protocols,
    environment_id integer NOT NULL REFERENCES environments,
    group_id integer REFERENCES groups,
    publisher_id integer REFERENCES accounts,
    status run_status NOT NULL,
    -- Triggers keep these two in step with reruns and withdrawals.
    confirmations integer NOT NULL DEFAULT 0,
    withdrawn boolean NOT NULL DEFAULT false,
    source_native boolean NOT NULL,
    has_raw_evidence boolean NOT NULL,
    ranked boolean NOT NULL GENERATED ALWAYS AS (sort_value IS NOT NULL AND NOT withdrawn) STORED,
    evidence smallint NOT NULL
        GENERATED ALWAYS AS (evidence_level(reproducible_at IS NOT NULL, confirmations)) STORED,
    -- Equal for runs that report the same result: one source, benchmark, external id and group.
    result_key uuid,
    digest content_digest NOT NULL UNIQUE,
    -- The same result under a placeholder operation.
    twin_digest content_digest,
    name text COLLATE "C" NOT NULL,
    CHECK (sort_value IS NULL OR (status = 'passed' AND group_id IS NOT NULL)),
    CHECK ((project_id IS NULL) = (attributed_at IS NULL))
);
CREATE INDEX runs_ladder ON runs (group_id, sort_value) INCLUDE (low, high, observed_at) WHERE ranked;
CREATE INDEX runs_of_project_by_group ON runs (project_id, group_id) INCLUDE (sort_value, ranked);
CREATE INDEX ON runs (group_id);
CREATE INDEX ON runs (workload_id);
CREATE INDEX ON runs (name);
CREATE INDEX ON runs (observed_at, id);
CREATE INDEX ON runs (project_id, observed_at, id);
CREATE INDEX ON runs (source_id);
CREATE INDEX ON runs (protocol_id);
CREATE INDEX ON runs (environment_id);
CREATE INDEX ON runs (status) WHERE status <> 'passed';
CREATE INDEX ON runs (evidence) WHERE evidence > 0;
CREATE INDEX ON runs (result_key) WHERE result_key IS NOT NULL;
CREATE INDEX ON runs (twin_digest) WHERE twin_digest IS NOT NULL;
CREATE INDEX runs_awaiting_implementation ON runs (implementation_id)
    WHERE project_id IS NULL OR (has_raw_evidence AND reproducible_at IS NULL);

ALTER TABLE groups ADD FOREIGN KEY (announced_leader_id) REFERENCES runs;

-- Apart from `runs`, which keeps the rows that ranking scans narrow.
CREATE TABLE run_manifests (
    run_id bigint PRIMARY KEY REFERENCES runs,
    metrics jsonb,
    manifest json NOT NULL
);

CREATE TABLE artifacts (
    digest content_digest PRIMARY KEY,
    media_type text,
    size_bytes bigint CHECK (size_bytes >= 0),
    uri text,
    license text,
    content text
);

-- `target` is a digest, or the slug of a project.
CREATE TABLE exported_ids (uuid uuid PRIMARY KEY, target text NOT NULL);

-- The suites that a source has meant by a benchmark's name. The latest counts.
CREATE TABLE benchmarks (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    name text NOT NULL,
    workload content_digest NOT NULL,
    UNIQUE (source, name, workload)
);

-- By digest, because a yardstick may arrive before its group has a run.
CREATE TABLE group_references (
    group_digest content_digest NOT NULL,
    kind text NOT NULL CHECK (kind IN ('physical_bound', 'baseline', 'reference_implementation')),
    name text NOT NULL,
    value double precision NOT NULL CHECK (value > 0 AND value < 'Infinity'),
    group_identity jsonb NOT NULL,
    PRIMARY KEY (group_digest, kind, name)
);
