-- An implementation's repository, and the indexes for finding implementations. `db/derived.py` derives
-- `license`, `repository` and `has_source` again in the transaction that applies this file.

ALTER TABLE implementations ADD repository text;

-- A licence and a repository may come later, as labels of the manifest. Labels are not hashed.
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE ON implementations FOR EACH ROW EXECUTE FUNCTION refuse_change(
    '{project_id,name,revision,language,license,source_file,repository}', '{has_source,manifest}'
);
CREATE TRIGGER only_gains_labels BEFORE UPDATE OF has_source, manifest ON implementations FOR EACH ROW
WHEN (OLD.manifest IS NOT NULL AND (
    NEW.has_source >= OLD.has_source
    AND NEW.manifest::jsonb @> OLD.manifest::jsonb
    AND NEW.manifest::jsonb #- '{metadata,labels}' = OLD.manifest::jsonb #- '{metadata,labels}'
) IS NOT TRUE)
EXECUTE FUNCTION refuse_change('{}', '{}');

CREATE INDEX ON implementations (license) WHERE license IS NOT NULL;
CREATE INDEX implementations_of_project ON implementations (project_id, lower(coalesce(name, '')), id);

DROP INDEX runs_implementation_id_idx;
CREATE INDEX ON runs (implementation_id, observed_at, id);
