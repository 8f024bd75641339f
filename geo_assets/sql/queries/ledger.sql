-- name: entries_under
SELECT * FROM ledger_under(%(layer)s, %(z)s, %(x)s, %(y)s);

-- name: entries_at
SELECT address.*, found.*
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y),
    LATERAL (
        SELECT work_key, source_digest, sha256, size, valid_px_pct, inputs, used, left_out, step_id, lost
        FROM tile_ledger
        WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
        LIMIT 1
    ) AS found;

-- name: earlier_entries
SELECT wanted.z, wanted.x, wanted.y, false AS lost, found.*
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[], %(keys)b::bytea[])
        AS wanted (z, x, y, work_key),
    LATERAL (
        SELECT work_key, source_digest, sha256, size, valid_px_pct, left_out, step_id,
            inputs, coalesce(used, inputs) AS used
        FROM tile_version
        WHERE (layer, z, x, y, work_key)
            = (%(layer)s, wanted.z, wanted.x, wanted.y, wanted.work_key)
        ORDER BY built_at DESC LIMIT 1
    ) AS found;

-- name: occupied_addresses
-- Return every tile at a lower zoom than the given one, and every other tile's ancestor at it.
SELECT DISTINCT
    least(z, %(zoom)s) AS z,
    x >> greatest(z - %(zoom)s, 0) AS x,
    y >> greatest(z - %(zoom)s, 0) AS y
FROM tile WHERE layer = %(layer)s;

-- name: addresses_above
SELECT z, x, y FROM tile WHERE layer = %(layer)s AND z < %(zoom)s;

-- name: datasets_of_steps
SELECT step_id, id FROM dataset WHERE step_id = ANY(%(steps)s);

-- name: make_month
CALL make_month(%(moment)s);

-- name: copy_tile_versions
COPY tile_version (
    layer, z, x, y, revision, step_id, built_at,
    work_key, source_digest, sha256, size, valid_px_pct, inputs, used, left_out
) FROM STDIN (FORMAT BINARY);

-- name: delete_tiles
DELETE FROM tile
USING unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE layer = %(layer)s AND (tile.z, tile.x, tile.y) = (address.z, address.x, address.y);

-- name: copy_tiles
COPY tile (layer, z, x, y, built_at, empty, outline) FROM STDIN (FORMAT BINARY);
