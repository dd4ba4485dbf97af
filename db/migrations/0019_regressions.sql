-- `trends` and `regressions` are derived from `series_runs`: `db/regressions.py` fills them, in every upgrade and write.

-- `state` is the `Trend` of a series' points before this place in it. A series with no row is read from its start.
CREATE TABLE trends (
    series_id integer PRIMARY KEY,
    observed_at timestamptz NOT NULL,
    revision_order integer NOT NULL,
    state text NOT NULL
) WITH (fillfactor = 45);

-- `run_id` is the first bad run. `before` and `after` are in the series' unit.
CREATE TABLE regressions (
    series_id integer,
    run_id bigint,
    last_good_id bigint NOT NULL,
    before double precision NOT NULL,
    after double precision NOT NULL,
    slowdown double precision NOT NULL,
    environment_changed boolean NOT NULL,
    recovered_at timestamptz,
    -- It had recovered before the series' stored trend, so going on from there can't change it.
    is_final boolean NOT NULL,
    began_at timestamptz NOT NULL,
    last_good_at timestamptz NOT NULL,
    PRIMARY KEY (series_id, run_id)
);
CREATE INDEX ON regressions (run_id);
CREATE INDEX ON regressions (began_at, run_id);

-- A regression as it stood when it was accepted. `seen_until` was then the time of its series' latest observation.
CREATE TABLE acceptances (
    run_id bigint REFERENCES runs,
    series_id integer NOT NULL,
    before double precision NOT NULL CHECK (before > 0),
    after double precision NOT NULL CHECK (after > 0),
    seen_until timestamptz NOT NULL,
    accepted_at timestamptz NOT NULL,
    accepted_by text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (run_id)
);
CREATE INDEX ON acceptances (series_id);
CREATE TRIGGER append_only BEFORE UPDATE ON acceptances FOR EACH ROW EXECUTE FUNCTION refuse_change('{}', '{}');
CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON acceptances EXECUTE FUNCTION refuse_change();

CREATE INDEX ON events (run_id) WHERE kind = 'regression_opened';
ALTER TABLE events DROP CONSTRAINT events_kind_check, ADD CHECK (kind IN (
    'runs_added', 'leader_changed', 'run_retracted', 'run_reinstated', 'run_superseded',
    'evidence_changed', 'attestation_created', 'overtaken', 'step_found', 'regression_opened'
));
