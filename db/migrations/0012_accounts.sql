-- Sign-in, sessions, invitations, tokens that people make for themselves, and undoing what moderation did.

-- Writes to accounts take turns on this row, and not on `catalog_state`, so that none waits behind an import.
CREATE TABLE account_state (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version bigint NOT NULL DEFAULT 0
);
INSERT INTO account_state DEFAULT VALUES;

-- An account that signs in through a provider is found by that provider's issuer and subject.
ALTER TABLE accounts
    ADD disabled_at timestamptz,
    ADD issuer text,
    ADD subject text CHECK ((subject IS NULL) = (issuer IS NULL)),
    ADD UNIQUE (issuer, subject);
CREATE INDEX ON accounts (id) WHERE disabled_at IS NOT NULL;

ALTER TABLE tokens
    -- Null for the operator's tokens.
    ADD label text,
    -- Null where it has whatever roles its account has.
    ADD roles text[],
    -- The tokens through which it was made. Revoking one of them revokes it too.
    ADD made_with integer[] NOT NULL DEFAULT '{}';
CREATE INDEX ON tokens (account_id, id);

CREATE TABLE sessions (
    hash bytea PRIMARY KEY CHECK (length(hash) = 32),
    account_id integer NOT NULL REFERENCES accounts,
    -- The token that it was opened with, whose limits it has.
    token_id integer REFERENCES tokens,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sessions (account_id, expires_at);

CREATE TABLE invitations (
    account_id integer PRIMARY KEY REFERENCES accounts,
    hash bytea NOT NULL UNIQUE CHECK (length(hash) = 32),
    -- Null for the operator.
    inviter_id integer REFERENCES accounts,
    expires_at timestamptz NOT NULL
);

-- A browser that was sent to a provider and has not come back yet.
CREATE TABLE sign_in_attempts (
    hash bytea PRIMARY KEY CHECK (length(hash) = 32),
    code_verifier text NOT NULL,
    nonce text,
    next_path text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sign_in_attempts (expires_at);

ALTER TABLE reports ADD idempotency_key text;

-- Hiding can be undone. A withdrawal still can't.
DROP TRIGGER append_only ON attestations;
CREATE TRIGGER append_only BEFORE UPDATE ON attestations
    FOR EACH ROW WHEN (OLD.removal IS DISTINCT FROM 'hidden') EXECUTE FUNCTION refuse_change('{removal}', '{}');
CREATE TRIGGER append_only_while_hidden BEFORE UPDATE ON attestations
    FOR EACH ROW WHEN (OLD.removal = 'hidden') EXECUTE FUNCTION refuse_change('{}', '{removal}');
CREATE INDEX ON attestations (created_at, id) WHERE removal = 'hidden';

CREATE INDEX ON withdrawals (id) WHERE kind = 'retracted' AND lifted_at IS NULL AND upload_id IS NULL;
CREATE INDEX ON uploads (publisher_id, at, id) WHERE publisher_id IS NOT NULL;
