-- Uploads, and the branch that a run was measured on.

CREATE TABLE uploads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    at timestamptz NOT NULL,
    publisher_id integer REFERENCES accounts,
    documents text[] NOT NULL
);

ALTER TABLE runs ADD upload_id bigint REFERENCES uploads, ADD branch text;
CREATE INDEX ON runs (upload_id, observed_at, id) WHERE upload_id IS NOT NULL;
