-- The label that tells a group from every other, and an operation's settings. `db/migrate.py` fills both in the
-- transaction that applies this file.

ALTER TABLE groups ADD label text NOT NULL DEFAULT '';
-- Hashed, because a label may be longer than a B-tree's entry.
CREATE INDEX ON groups USING hash (lower(label));

-- A label grows when another group takes its title. What people copied before that still finds the group.
CREATE TABLE former_labels (group_id integer NOT NULL REFERENCES groups, label text NOT NULL);
CREATE INDEX ON former_labels USING hash (lower(label));

ALTER TABLE operations ADD settings json;
