-- name: insert_rows
-- The table is filled in as a quoted identifier.
INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, %(rows)s);

-- name: last_record
SELECT number, hash FROM audit_log ORDER BY number DESC LIMIT 1;

-- name: append_record
INSERT INTO audit_log (number, kind, layer, record, previous_hash, hash)
VALUES (%(number)s, %(kind)s, %(layer)s, %(record)s, %(previous_hash)s, %(hash)s);

-- name: records_after
SELECT number, record, hash FROM audit_log WHERE number > %(number)s ORDER BY number LIMIT 1000;

-- name: record_hash
SELECT hash FROM audit_log WHERE number = %(number)s;

-- name: any_release
SELECT EXISTS (SELECT FROM release) AS present;

-- name: known_sources
SELECT id FROM source WHERE id = ANY(%(ids)s);

-- name: tile_sources
SELECT source.uri, source.sha256, input.role, input.number = ANY(tile.used) AS used
FROM tile_ledger AS tile
JOIN step_input AS input ON input.step_id = tile.step_id AND input.number = ANY(tile.inputs)
JOIN source ON source.id = input.source_id
WHERE (tile.layer, tile.z, tile.x, tile.y) = (%(layer)s, %(z)s, %(x)s, %(y)s)
ORDER BY array_position(tile.inputs, input.number);
