-- The settings that describe the catalog. Privacy is beside the accounts, so that setting it waits for no import.
ALTER TABLE account_state ADD private boolean NOT NULL DEFAULT false;
ALTER TABLE catalog_state ADD mainline text[] NOT NULL DEFAULT '{main,master}';
