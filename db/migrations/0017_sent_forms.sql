-- The forms of the last moments, by which any worker knows a double click. `accepted` is false while one is under way.
CREATE TABLE sent_forms (key text PRIMARY KEY, accepted boolean NOT NULL DEFAULT false, expires_at timestamptz NOT NULL);
