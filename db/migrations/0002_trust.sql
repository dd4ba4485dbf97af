-- Tokens, corrections, reruns, attestations, reports, and the two logs.

CREATE DOMAIN https_url AS text CHECK (VALUE ~* '^https://' AND length(VALUE) <= 2000);
CREATE DOMAIN observed_value AS double precision CHECK (VALUE > 0 AND VALUE < 'Infinity');

CREATE TABLE tokens (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id integer NOT NULL REFERENCES accounts,
    hash bytea NOT NULL UNIQUE CHECK (length(hash) = 32),
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);

-- A span of time in which a run is retracted or superseded. Each end has two times: when the correction
-- was made, which may have been elsewhere, and when this catalog recorded it.
CREATE TABLE withdrawals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs,
    kind text NOT NULL CHECK (kind IN ('retracted', 'superseded')),
    successor_id bigint REFERENCES runs CONSTRAINT no_self_supersession CHECK (successor_id <> run_id),
    reason text NOT NULL,
    made_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL,
    lifted_at timestamptz,
    lift_recorded_at timestamptz,
    CHECK ((kind = 'superseded') = (successor_id IS NOT NULL)),
    CHECK ((lifted_at IS NULL) = (lift_recorded_at IS NULL))
);
CREATE INDEX ON withdrawals (run_id);
CREATE INDEX ON withdrawals (successor_id);
CREATE UNIQUE INDEX one_successor ON withdrawals (run_id) WHERE kind = 'superseded' AND lifted_at IS NULL;

CREATE FUNCTION follow_withdrawal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.lifted_at IS NULL AND EXISTS (
        WITH RECURSIVE successors (id) AS (
            SELECT NEW.successor_id
            UNION
            SELECT w.successor_id FROM withdrawals w JOIN successors s ON w.run_id = s.id WHERE w.lifted_at IS NULL
        )
        SELECT FROM successors WHERE id = NEW.run_id
    ) THEN
        RAISE check_violation USING CONSTRAINT = 'no_supersession_cycle',
            MESSAGE = 'runs may not supersede each other in a cycle';
    END IF;
    UPDATE runs SET withdrawn = EXISTS (SELECT FROM withdrawals WHERE run_id = NEW.run_id AND lifted_at IS NULL)
    WHERE id = NEW.run_id;
    RETURN NULL;
END $$;
CREATE TRIGGER follow AFTER INSERT OR UPDATE ON withdrawals FOR EACH ROW EXECUTE FUNCTION follow_withdrawal();

CREATE TABLE reruns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs,
    account_id integer NOT NULL REFERENCES accounts,
    made_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL,
    passed boolean NOT NULL,
    confirms boolean NOT NULL CHECK (passed OR NOT confirms),
    environment_digest content_digest,
    observed_value observed_value,
    observed_unit text CHECK ((observed_unit IS NULL) = (observed_value IS NULL)),
    evidence_url https_url,
    UNIQUE (run_id, account_id, made_at)
);

CREATE FUNCTION follow_rerun() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs
    SET confirmations = (SELECT count(DISTINCT account_id) FROM reruns WHERE run_id = NEW.run_id AND confirms)
    WHERE id = NEW.run_id;
    RETURN NULL;
END $$;
CREATE TRIGGER follow AFTER INSERT ON reruns FOR EACH ROW WHEN (NEW.confirms) EXECUTE FUNCTION follow_rerun();

CREATE TABLE attestations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    run_id bigint NOT NULL REFERENCES runs,
    account_id integer NOT NULL REFERENCES accounts,
    kind text NOT NULL
        CHECK (kind IN ('reproduced', 'could_not_reproduce', 'environment_note', 'regression_observed')),
    body text NOT NULL CHECK (length(body) BETWEEN 1 AND 2000),
    environment_summary text CHECK (length(environment_summary) <= 200),
    evidence_url https_url,
    observed_value observed_value,
    observed_unit text CHECK ((observed_unit IS NULL) = (observed_value IS NULL)),
    idempotency_key text,
    created_at timestamptz NOT NULL,
    removal text CHECK (removal IN ('withdrawn', 'hidden')),
    UNIQUE (account_id, idempotency_key)
);
CREATE INDEX ON attestations (run_id, created_at, id);
CREATE INDEX ON attestations (account_id, created_at);
CREATE INDEX ON attestations (created_at, id);

CREATE TABLE reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    run_id bigint NOT NULL REFERENCES runs,
    reason text NOT NULL
        CHECK (reason IN ('incorrect_result', 'wrong_attribution', 'license_issue', 'comparability', 'other')),
    detail text NOT NULL CHECK (length(detail) BETWEEN 1 AND 2000),
    evidence_url https_url,
    contact text CHECK (length(contact) <= 200),
    created_at timestamptz NOT NULL,
    outcome text CHECK (outcome IN ('resolved', 'dismissed')),
    note text CHECK ((note IS NULL) = (outcome IS NULL))
);
CREATE INDEX ON reports (run_id, created_at);

CREATE TABLE audit_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    reason text
);

CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    kind text NOT NULL CHECK (kind IN (
        'runs_added', 'leader_changed', 'run_retracted', 'run_reinstated', 'run_superseded',
        'evidence_changed', 'attestation_created'
    )),
    group_id integer REFERENCES groups,
    run_id bigint REFERENCES runs,
    previous_leader_id bigint REFERENCES runs,
    attestation_id bigint REFERENCES attestations
);
CREATE INDEX ON events (at);
CREATE INDEX ON events (group_id, id);
CREATE INDEX ON events (kind, id);
