ALTER TABLE webhooks
    -- Whether the events of one write are sent as one message.
    ADD summarize boolean NOT NULL DEFAULT false,
    -- When the latest message to its URL may be sent. Webhooks that share a URL use that of the first of them.
    ADD last_turn_at timestamptz;
