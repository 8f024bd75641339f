-- name: record_pack
-- The keys come as one string, which is far quicker to send than an array.
INSERT INTO pack (layer, z, x, y, digest, added_at, size, keys, sizes)
VALUES (
    %(layer)s, %(z)s, %(x)s, %(y)s, %(digest)s, coalesce(%(added_at)s, clock_timestamp()), %(size)s,
    ARRAY(
        SELECT substring(%(keys)b::bytea FROM start FOR 32)
        FROM generate_series(1, length(%(keys)b::bytea), 32) AS start
    ),
    %(sizes)s::integer[]
)
ON CONFLICT (layer, z, x, y, digest) DO UPDATE
    SET (added_at, size, keys, sizes) = (excluded.added_at, excluded.size, excluded.keys, excluded.sizes);

-- name: forget_packs
DELETE FROM pack
USING unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[], %(digests)b::bytea[])
    AS gone (z, x, y, digest)
WHERE layer = %(layer)s
    AND (pack.z, pack.x, pack.y, pack.digest) = (gone.z, gone.x, gone.y, gone.digest);

-- name: demote_packs
UPDATE pack SET added_at = 'epoch'
WHERE layer = %(layer)s AND digest IN (SELECT unnest(%(digests)b::bytea[]));

-- name: describe_pack
SELECT size, keys, sizes FROM pack
WHERE (layer, z, x, y, digest) = (%(layer)s, %(z)s, %(x)s, %(y)s, %(digest)s);

-- name: versions_near_root
-- Return every version that a pack with this root could hold, once for each work key.
SELECT DISTINCT z, x, y, work_key, sha256, size FROM generate_series(0, 3) AS depth, tile_version
WHERE layer = %(layer)s AND z = %(z)s + depth AND sha256 IS NOT NULL
    AND x >= %(x)s::integer << depth AND x < (%(x)s::integer + 1) << depth
    AND y >= %(y)s::integer << depth AND y < (%(y)s::integer + 1) << depth;

-- name: pack_sizes
SELECT z, x, y, digest, size FROM pack WHERE layer = %(layer)s;

-- name: deepest_pack_root
SELECT max(z) AS z FROM pack WHERE layer = %(layer)s;

-- name: packs_holding
-- Return the packs at these roots that have any of the work keys, with the latest last.
SELECT found.*
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS root (z, x, y), LATERAL (
    SELECT z, x, y, digest, added_at, size, keys, sizes FROM pack
    WHERE (layer, z, x, y) = (%(layer)s, root.z, root.x, root.y) OFFSET 0
) AS found
WHERE (SELECT bool_or(key IN (SELECT unnest(%(keys)b::bytea[]))) FROM unnest(keys) AS key)
ORDER BY added_at, digest;

-- name: packs_to_collect
-- Return each pack in which at least the given share of the bytes is dead, with its dead objects.
-- An object is dead if a later pack has it too, or if no tile needs it. The lineage needs the
-- contributor map of every version.
WITH version AS (
    SELECT work_key, bool_or((is_newest AND %(keeps_ledger)s) OR releases <> '{}') AS is_kept
    FROM stored_versions(%(layer)s, %(releases)s::integer[]) GROUP BY work_key
), object AS (
    SELECT z, x, y, digest, work_key, kind, size,
        coalesce(is_kept OR (kind = 'contributors' AND is_kept IS NOT NULL), false) AND 1 = row_number()
            OVER (PARTITION BY work_key, kind ORDER BY added_at DESC, digest DESC) AS is_live
    FROM packed_tile LEFT JOIN version USING (work_key), LATERAL (
        VALUES ('tiles', tiles), ('arrays', arrays), ('contributors', contributors)
    ) AS part (kind, size)
    WHERE layer = %(layer)s AND size > 0
)
SELECT z, x, y, digest, bool_or(is_live) AS is_needed,
    sum(size) FILTER (WHERE NOT is_live) AS dead_bytes,
    array_agg(work_key) FILTER (WHERE NOT is_live) AS dead_keys,
    array_agg(kind) FILTER (WHERE NOT is_live) AS dead_kinds
FROM object GROUP BY z, x, y, digest
HAVING sum(size) FILTER (WHERE NOT is_live) >= %(share)s * sum(size)
ORDER BY is_needed;
