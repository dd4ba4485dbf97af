-- Uploads with their retractions, and the branch that a run was measured on.

CREATE TABLE uploads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    at timestamptz NOT NULL,
    publisher_id integer REFERENCES accounts,
    documents text[] NOT NULL
);
CREATE INDEX ON uploads (at, id);

-- Two are open where a maintainer retracted an upload that its publisher had retracted already.
CREATE TABLE upload_retractions (
    upload_id bigint REFERENCES uploads,
    made_at timestamptz,
    reason text NOT NULL,
    -- The operator counts as a maintainer. A publisher can't lift such a retraction.
    by_maintainer boolean NOT NULL,
    lifted_at timestamptz,
    PRIMARY KEY (upload_id, made_at)
);

CREATE TRIGGER append_only BEFORE UPDATE ON uploads FOR EACH ROW EXECUTE FUNCTION refuse_change('{}', '{}');
CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON uploads EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE ON upload_retractions
    FOR EACH ROW EXECUTE FUNCTION refuse_change('{lifted_at}', '{}');
CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON upload_retractions EXECUTE FUNCTION refuse_change();

-- Set where the run is retracted with this upload, and not by itself.
ALTER TABLE withdrawals ADD upload_id bigint REFERENCES uploads CHECK (upload_id IS NULL OR kind = 'retracted');
CREATE INDEX ON withdrawals (run_id, upload_id) WHERE upload_id IS NOT NULL;

-- One statement withdraws a whole upload, so its runs follow in one statement too. A connection keeps a
-- trigger's plans, and one made while the tables were small would scan them for each run.
CREATE FUNCTION follow_withdrawals() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE runs r SET withdrawn = NOT withdrawn
    WHERE id = ANY(ARRAY(SELECT run_id FROM changed))
      AND withdrawn <> EXISTS (SELECT FROM withdrawals WHERE run_id = r.id AND lifted_at IS NULL OFFSET 0);
    RETURN NULL;
END $$;
CREATE TRIGGER follow_insert AFTER INSERT ON withdrawals REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION follow_withdrawals();
CREATE TRIGGER follow_update AFTER UPDATE ON withdrawals REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION follow_withdrawals();

CREATE FUNCTION refuse_cycle() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (
        WITH RECURSIVE successors (id) AS (
            SELECT NEW.successor_id
            UNION
            SELECT (SELECT successor_id FROM withdrawals WHERE run_id = s.id AND kind = 'superseded' AND lifted_at IS NULL)
            FROM successors s WHERE s.id IS NOT NULL
        )
        SELECT FROM successors WHERE id = NEW.run_id
    ) THEN
        RAISE check_violation USING CONSTRAINT = 'no_supersession_cycle',
            MESSAGE = 'runs may not supersede each other in a cycle';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER no_cycle AFTER INSERT OR UPDATE ON withdrawals
    FOR EACH ROW WHEN (NEW.kind = 'superseded' AND NEW.lifted_at IS NULL) EXECUTE FUNCTION refuse_cycle();

DROP TRIGGER follow ON withdrawals;
DROP FUNCTION follow_withdrawal;

ALTER TABLE runs ADD upload_id bigint REFERENCES uploads, ADD branch text;
CREATE INDEX ON runs (upload_id, observed_at, id) WHERE upload_id IS NOT NULL;

-- The rule of `catalog.branches.branch_of`. Searching the text first spares parsing nearly every manifest.
ALTER TABLE runs DISABLE TRIGGER append_only;
UPDATE runs r SET branch = nullif(regexp_replace(
    regexp_replace(btrim(m.manifest #>> '{metadata,labels,branch}'), '^refs/heads/', ''),
    '[\x01-\x1f\x7f-\x9f]', '?', 'g'
), '')
FROM run_manifests m
WHERE m.run_id = r.id AND strpos(m.manifest::text, '"branch"') > 0;
ALTER TABLE runs ENABLE TRIGGER append_only;
