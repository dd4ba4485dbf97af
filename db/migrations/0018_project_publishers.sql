-- The accounts that have published to a project or were let in. `db/trust/publishers.py` adds those that hold a token.
CREATE TABLE project_publishers (
    project_id integer REFERENCES projects,
    account_id integer REFERENCES accounts,
    -- Set while it is taken out. Its earlier runs and tokens then give it no right.
    removed_at timestamptz,
    PRIMARY KEY (project_id, account_id)
);

-- A token that its holder made lets nobody into a project that has runs. Those that exist keep their reach.
INSERT INTO project_publishers (project_id, account_id)
SELECT project_id, publisher_id FROM runs WHERE project_id IS NOT NULL AND publisher_id IS NOT NULL
UNION
SELECT p.id, t.account_id
FROM tokens t, unnest(t.projects) named, projects p
WHERE t.label IS NOT NULL AND 'publisher' = ANY(t.roles)
  AND t.revoked_at IS NULL AND coalesce(t.expires_at > now(), true)
  AND (
      btrim(regexp_replace(lower(named), '[\s_-]+', '-', 'g'), '-')
          = btrim(regexp_replace(lower(p.name), '[\s_-]+', '-', 'g'), '-')
      OR (named = p.slug AND p.manifest IS NOT NULL)
  );
