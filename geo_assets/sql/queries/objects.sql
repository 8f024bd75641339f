-- name: recorded_columns
SELECT DISTINCT z, x FROM tile_version WHERE layer = %(layer)s ORDER BY z, x;

-- name: versions_needed
-- For one column of tiles, return the newest versions and those in any of the releases.
SELECT * FROM stored_versions(%(layer)s, %(releases)s::integer[])
WHERE (z, x) = (%(z)s, %(x)s) AND (is_newest OR releases <> '{}') ORDER BY y;

-- name: versions_to_check
-- Return the newest versions and those in any of the releases, by metatile. If the digests of the
-- faulty packs are given, leave out a version whose objects are plainly all in the other packs.
WITH held AS (
    SELECT work_key, bool_and(digest <> ALL(%(faulty)b::bytea[])) AND max(tiles) > 0 AS has_tile,
        max(arrays) > 0 AS has_array, max(contributors) > 0 AS has_map
    FROM packed_tile WHERE layer = %(layer)s AND %(faulty)b::bytea[] IS NOT NULL GROUP BY work_key
)
SELECT version.*
FROM stored_versions(%(layer)s, %(releases)s::integer[]) AS version LEFT JOIN held USING (work_key),
    greatest(z - greatest(top_zoom - 3, 0), 0) AS depth
WHERE (is_newest OR releases <> '{}') AND NOT coalesce(has_tile AND (format = 'mvt' OR (
    (has_array OR depth > 0)
    AND (has_map OR z < top_zoom OR (used = 1 AND valid_px_pct = 100 AND NOT records_gaps))
)), false)
ORDER BY z - depth, x >> depth, y >> depth, z, x, y;

-- name: mark_lost
UPDATE tile SET lost = true
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE layer = %(layer)s AND (tile.z, tile.x, tile.y) = (address.z, address.x, address.y);

-- name: mark_found
UPDATE tile SET lost = false
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE layer = %(layer)s AND (tile.z, tile.x, tile.y) = (address.z, address.x, address.y);

-- name: lost_tiles
SELECT z, x, y FROM tile WHERE layer = %(layer)s AND lost;

-- name: manifest_digests
SELECT layer, sha256 FROM dataset WHERE layer IS NOT NULL
UNION ALL SELECT layer, sha256 FROM feature_manifest ORDER BY layer;

-- name: current_dataset_objects
SELECT object, sha256 FROM dataset_ledger JOIN dataset USING (id)
WHERE object IS NOT NULL ORDER BY asset, partition;

-- name: scene_objects
-- Return the stored datasets that are scenes of the layer, now or in any of the releases.
SELECT DISTINCT object FROM scene_version JOIN dataset_version ON dataset_id = scene_version.id
WHERE layer = %(layer)s AND (
    replaced_in IS NULL OR int4range(first_revision, replaced_in) @> ANY(%(releases)s::integer[])
);

-- name: has_stored_tiles
SELECT EXISTS (SELECT FROM tile WHERE layer = %(layer)s AND NOT empty AND NOT lost) AS present;
