-- Passwords, and tokens that never gain a role.

-- Apart from `accounts`, so that nothing that reads or reports an account's row can carry a hash.
CREATE TABLE passwords (
    account_id integer PRIMARY KEY REFERENCES accounts,
    hash text NOT NULL
);

-- Recent tries of a password that failed, or are still being checked.
CREATE TABLE password_attempts (
    -- A checksum, because people sometimes type their password in place of their name.
    name integer NOT NULL,
    client text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);

UPDATE tokens t
SET roles = ARRAY(SELECT role FROM unnest(a.roles) role WHERE t.roles IS NULL OR role = ANY(t.roles))
FROM accounts a WHERE a.id = t.account_id;
ALTER TABLE tokens ALTER roles SET NOT NULL;

DELETE FROM invitations i USING accounts a WHERE a.id = i.inviter_id AND 'maintainer' <> ALL(a.roles);
