-- Published evidence and the logs can be added to, and never changed or deleted.

-- The first argument lists columns that may be filled in once, the second those that may change.
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    open_columns text[] := coalesce(TG_ARGV[1]::text[], '{}');
BEGIN
    IF TG_OP = 'UPDATE' THEN
        open_columns := open_columns || ARRAY(
            SELECT name FROM unnest(TG_ARGV[0]::text[]) name WHERE to_jsonb(OLD) -> name = 'null'
        );
        IF to_jsonb(OLD) - open_columns = to_jsonb(NEW) - open_columns THEN
            RETURN NEW;
        END IF;
    END IF;
    RAISE restrict_violation USING MESSAGE = format('%s is append-only: %s is refused', TG_TABLE_NAME, TG_OP);
END $$;

DO $$
DECLARE
    guarded record;
BEGIN
    FOR guarded IN
        SELECT * FROM (VALUES
            ('runs', '{project_id,attributed_at,reproducible_at}', '{ranked,evidence}'),
            ('run_manifests', '{}', '{}'),
            ('protocols', '{}', '{}'),
            ('environments', '{}', '{}'),
            ('operations', '{}', '{tags,aliases,words}'),
            ('workloads', '{operation_digest,correctness_key,dtypes,cases,manifest}', '{}'),
            ('implementations', '{project_id,name,revision,has_source,manifest}', '{}'),
            ('artifacts', '{media_type,size_bytes,uri,license,content}', '{}'),
            ('group_references', '{}', '{}'),
            ('withdrawals', '{lifted_at,lift_recorded_at}', '{}'),
            ('reruns', '{}', '{}'),
            ('attestations', '{removal}', '{}'),
            ('reports', '{outcome,note}', '{}'),
            ('audit_log', '{}', '{}'),
            ('events', '{}', '{}')
        ) AS rules (name, fillable, changeable)
    LOOP
        -- The triggers on withdrawals and reruns are the only way to a run's standing.
        EXECUTE format(
            'CREATE TRIGGER append_only BEFORE UPDATE ON %I FOR EACH ROW WHEN (pg_trigger_depth() = 0)
             EXECUTE FUNCTION refuse_change(%L, %L)',
            guarded.name, guarded.fillable, guarded.changeable
        );
        EXECUTE format(
            'CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON %I EXECUTE FUNCTION refuse_change()',
            guarded.name
        );
    END LOOP;
END $$;
