-- A run is withdrawn from the boards while its branch is off the mainline. `db/branches.py` makes and lifts these
-- withdrawals, in the transaction that applies this file and from then on.
ALTER TABLE withdrawals
    DROP CONSTRAINT withdrawals_kind_check,
    ADD CONSTRAINT withdrawals_kind_check CHECK (kind IN ('retracted', 'superseded', 'off_mainline')),
    -- Where it was lifted because the run was sent again on the mainline: that branch, or '' for none.
    ADD new_branch text;
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE ON withdrawals
    FOR EACH ROW EXECUTE FUNCTION refuse_change('{lifted_at,lift_recorded_at,new_branch}', '{}');

-- A branch's run can still be checked and be a baseline, so `series_runs.withdrawn` tells of corrections alone.
CREATE FUNCTION is_corrected(run bigint) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE SET enable_seqscan = off
RETURN EXISTS (SELECT FROM withdrawals WHERE run_id = run AND lifted_at IS NULL AND kind <> 'off_mainline');

CREATE OR REPLACE FUNCTION follow_withdrawals() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE runs r SET withdrawn = NOT withdrawn
    WHERE id = ANY(ARRAY(SELECT run_id FROM changed))
      AND withdrawn <> EXISTS (SELECT FROM withdrawals WHERE run_id = r.id AND lifted_at IS NULL OFFSET 0);
    UPDATE series_runs SET withdrawn = NOT withdrawn
    WHERE run_id = ANY(ARRAY(SELECT run_id FROM changed WHERE kind <> 'off_mainline'))
      AND withdrawn <> is_corrected(run_id);
    UPDATE runs r SET branch = (
        SELECT nullif(new_branch, '') FROM withdrawals WHERE run_id = r.id AND new_branch IS NOT NULL
        ORDER BY lifted_at DESC LIMIT 1
    ) WHERE id = ANY(ARRAY(SELECT run_id FROM changed WHERE new_branch IS NOT NULL));
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION follow_run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE series_runs SET branch = NEW.branch, sort_value = NEW.sort_value WHERE run_id = NEW.id;
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER follow AFTER UPDATE OF branch, sort_value ON runs
    FOR EACH ROW EXECUTE FUNCTION follow_run();
