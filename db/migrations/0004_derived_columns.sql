-- Columns for what fields show, so that no request parses a manifest. `db/derived.py` fills them in the
-- transaction that applies this file.

-- Apart from `runs`, which ranking scans, and from `run_manifests`, whose rows are ten times as wide.
-- It has no foreign key, which would slow an import: rows are made only by a join on `runs`, where none is removed.
CREATE TABLE run_details (
    run_id bigint PRIMARY KEY,
    value double precision,
    sample_count integer,
    metric text,
    statistic text,
    unit text,
    title text,
    benchmark text,
    external_id text,
    other_measurements json,
    metrics jsonb,
    labels json,
    correctness json,
    raw_evidence json
);

CREATE TRIGGER append_only BEFORE UPDATE ON run_details FOR EACH ROW EXECUTE FUNCTION refuse_change('{}', '{}');
CREATE TRIGGER never_removed BEFORE DELETE OR TRUNCATE ON run_details EXECUTE FUNCTION refuse_change();

-- This also stops a server of the first release that is still running from storing a run without its details.
ALTER TABLE run_manifests DROP COLUMN metrics;

ALTER TABLE operations ADD title text, ADD description text;

ALTER TABLE workloads
    ADD case_count integer, ADD axes json, ADD summary text, ADD comparator text, ADD description text;

ALTER TABLE implementations ADD language text, ADD license text, ADD source_file json;

ALTER TABLE protocols
    ADD title text, ADD harness text, ADD harness_version text, ADD timer text, ADD primary_statistic text,
    ADD correctness_reference text, ADD comparator text, ADD comparability_family text,
    ADD comparability_notes text;

ALTER TABLE environments
    ADD title text, ADD vendor text, ADD architecture text, ADD driver text, ADD cuda_toolkit text,
    ADD libraries json;

-- A manifest that arrives after its runs fills these in, once.
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE ON workloads FOR EACH ROW EXECUTE FUNCTION refuse_change(
    '{operation_digest,correctness_key,dtypes,cases,manifest,case_count,axes,summary,comparator,description}', '{}'
);
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE ON implementations FOR EACH ROW EXECUTE FUNCTION refuse_change(
    '{project_id,name,revision,has_source,manifest,language,license,source_file}', '{}'
);

-- Few groups need this. As a subquery, it would be set up in every statement that reads a rank.
CREATE FUNCTION next_sort_value(of_group integer, after double precision) RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT min(sort_value) FROM runs WHERE group_id = of_group AND ranked AND sort_value > after);
END $$;
