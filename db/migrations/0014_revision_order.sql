-- The revisions that a series has at one instant are numbered from 0, in the order in which each was first sent.
-- Only runs with the same number are repeats. `db/importing/series.py` numbers them, in the transaction that applies
-- this file and in every import.
ALTER TABLE series_runs ADD revision_order integer NOT NULL DEFAULT 0;

DROP INDEX series_runs_series_id_observed_at_run_id_sort_value_environ_idx;
CREATE INDEX series_runs_in_order ON series_runs (series_id, observed_at, revision_order)
    INCLUDE (run_id, sort_value, environment_id, withdrawn, branch);

-- Checking these keys row by row took half of an import's time in the database. Each id is found by a join on its
-- table, and no row of those tables can be removed.
CREATE OR REPLACE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON sources EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON projects EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON groups EXECUTE FUNCTION refuse_change();

DO $$
DECLARE
    key record;
BEGIN
    FOR key IN
        SELECT conrelid::regclass AS owner, conname FROM pg_constraint
        WHERE contype = 'f' AND conrelid = ANY('{runs,run_manifests,groups,events}'::regclass[])
          AND confrelid <> 'accounts'::regclass
    LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', key.owner, key.conname);
    END LOOP;
END $$;
