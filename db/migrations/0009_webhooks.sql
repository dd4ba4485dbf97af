-- A webhook is an address, a filter and a position in the event log. The secret is stored as it is, for it signs.
CREATE TABLE webhooks (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url text NOT NULL,
    secret text NOT NULL,
    -- Null matches everything. The group and the project are references, for they may not exist yet.
    kinds text[],
    group_ref text,
    project_ref text,
    -- Every event up to this one has been delivered, or does not match.
    position bigint NOT NULL,
    -- Nobody may take a lease before this instant: the end of the current lease, or of the wait after a failure.
    due_at timestamptz NOT NULL DEFAULT now(),
    lease uuid,
    -- The failures since the last delivery, and the cause of the last one.
    failures integer NOT NULL DEFAULT 0,
    last_error text,
    disabled boolean NOT NULL DEFAULT false
);
