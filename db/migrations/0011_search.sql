-- A name as the vocabulary's patterns expect it. It stands twice: `SwiGLU` is one word, and `TiledGemm` two.
CREATE FUNCTION spaced(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate(
    lower(name || coalesce(' | ' || nullif(regexp_replace(name, '([a-z])([A-Z])', '\1 \2', 'g'), name), '')), '_-', '  '
);

DROP INDEX operations_words_idx;
CREATE INDEX operations_by_words ON operations USING gin (spaced(words) gin_trgm_ops) WITH (fastupdate = off);
