-- The projects whose runs a token may publish, as the operator named them. With none, it may publish any.
ALTER TABLE tokens ADD projects text[] NOT NULL DEFAULT '{}';

-- Only ranked runs decide the profile of a group that has some.
UPDATE groups g SET source_native = false
WHERE source_native AND ranked_count > 0
  AND NOT EXISTS (SELECT FROM runs WHERE group_id = g.id AND ranked AND source_native);
