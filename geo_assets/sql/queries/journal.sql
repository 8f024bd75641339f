-- name: insert_rows
INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, %(rows)s);

-- name: last_record
SELECT number, hash FROM audit_log ORDER BY number DESC LIMIT 1;

-- name: append_record
INSERT INTO audit_log (number, kind, layer, record, previous_hash, hash)
VALUES (%(number)s, %(kind)s, %(layer)s, %(record)s, %(previous_hash)s, %(hash)s);

-- name: records_after
SELECT number, record, previous_hash, hash FROM audit_log WHERE number > %(number)s
ORDER BY number LIMIT 1000;

-- name: record_hash
SELECT hash FROM audit_log WHERE number = %(number)s;

-- name: release_record
SELECT number, hash FROM audit_log
WHERE kind = 'release' AND layer = %(layer)s
    AND convert_from(record, 'UTF8')::jsonb #> '{rows,release,0,number}' = to_jsonb(%(release)s::int)
ORDER BY number DESC LIMIT 1;

-- name: whole_chain
SELECT number, kind, layer, record, previous_hash, hash FROM audit_log ORDER BY number;

-- name: stored_row_digests
SELECT concat_ws(' ', {key}) AS key, sha256(convert_to(whole::text, 'UTF8')) AS digest
FROM {table} AS whole;

-- name: given_row_digests
-- Hash the given rows. The server parses and prints them, so they are formatted as stored rows are.
SELECT concat_ws(' ', {key}) AS key, sha256(convert_to(whole::text, 'UTF8')) AS digest
FROM jsonb_populate_recordset(NULL::{table}, %(rows)s) AS whole;

-- name: versions_of_step
SELECT layer, revision, built_at, z, x, y,
    work_key, source_digest, sha256, size, valid_px_pct, inputs, coalesce(used, inputs) AS used,
    left_out
FROM tile_version WHERE step_id = %(step)s;

-- name: version_outside_steps
SELECT layer, z, x, y FROM tile_version WHERE step_id <> ALL(%(steps)s::uuid[]) LIMIT 1;

-- name: unguarded_tables
SELECT guarded::text AS name FROM (
    SELECT unnest(%(tables)s::text[])::regclass
    UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = 'tile_version'::regclass
) AS tables (guarded)
WHERE NOT EXISTS (
    SELECT FROM pg_trigger
    WHERE (tgrelid, tgname) = (guarded, 'append_only') AND tgenabled IN ('O', 'A')
) ORDER BY name;
