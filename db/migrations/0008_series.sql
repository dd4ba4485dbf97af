-- Series, and the runs of each. Both are derived from `runs`: `db/importing/series.py` fills them, in the
-- transaction that applies this file and in every import. Foreign keys would slow an import, and are left out.

CREATE TABLE series (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest content_digest NOT NULL UNIQUE,
    project_id integer,
    -- With the project, what `kernel_of` gives.
    kernel text COLLATE "C" NOT NULL,
    implementation text NOT NULL,
    workload_id integer NOT NULL,
    protocol_id integer NOT NULL,
    gpu text NOT NULL,
    metric text NOT NULL,
    statistic text NOT NULL,
    unit text NOT NULL,
    first_group_id integer NOT NULL,
    -- Only for telling when to emit STEP_FOUND. Queries work the steps out.
    announced_step_at timestamptz
);
CREATE INDEX ON series (workload_id, protocol_id, kernel);

-- Runs of every branch are here, because a setting chooses the mainline. A failed run with no value is in each
-- series that it might have joined. The columns are copies, so that a series is read from the index alone.
CREATE TABLE series_runs (
    run_id bigint,
    observed_at timestamptz NOT NULL,
    sort_value double precision,
    series_id integer,
    environment_id integer NOT NULL,
    withdrawn boolean NOT NULL,
    branch text,
    PRIMARY KEY (run_id, series_id)
);
CREATE INDEX ON series_runs (series_id, observed_at) INCLUDE (run_id, sort_value, environment_id, withdrawn, branch);

CREATE FUNCTION follow_run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE series_runs SET withdrawn = NEW.withdrawn, sort_value = NEW.sort_value WHERE run_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER follow AFTER UPDATE OF withdrawn, sort_value ON runs FOR EACH ROW EXECUTE FUNCTION follow_run();

-- A kernel is one project's implementation name. With no project, a name says nothing of whose code it is.
CREATE FUNCTION kernel_of(project_id integer, name text, digest text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN project_id IS NULL OR name IS NULL THEN digest ELSE lower(name) END;

CREATE INDEX ON runs (implementation_id);
-- Without it, every night would read its groups' whole past to find their profile.
CREATE INDEX ON runs (group_id) WHERE source_native;
CREATE INDEX ON implementations (lower(name));
CREATE INDEX ON implementations (revision text_pattern_ops);

ALTER TABLE groups
    -- Its label without what tells its environment from others of the same GPU. Null where that is `label`.
    ADD series_label text,
    -- Only for telling when to emit OVERTAKEN.
    ADD announced_current_leader_id bigint;

ALTER TABLE events DROP CONSTRAINT events_kind_check, ADD CHECK (kind IN (
    'runs_added', 'leader_changed', 'run_retracted', 'run_reinstated', 'run_superseded',
    'evidence_changed', 'attestation_created', 'overtaken', 'step_found'
));
