-- name: recorded_columns
SELECT DISTINCT z, x FROM tile_version WHERE layer = %(layer)s ORDER BY z, x;

-- name: versions_needed
-- For one column of tiles, return the newest versions and those in any of the releases.
SELECT
    y, work_key, sha256, size, valid_px_pct, coalesce(used, inputs) AS used, is_newest, releases,
    top_zoom, settings ->> 'format' AS format, settings ?| '{mask,composite}' AS records_gaps
FROM (
    SELECT *, lead(revision) OVER (PARTITION BY y ORDER BY revision, built_at) AS replaced_in
    FROM tile_version WHERE (layer, z, x) = (%(layer)s, %(z)s, %(x)s)
) AS one
JOIN revision ON (revision.layer, revision.number) = (%(layer)s, one.revision)
JOIN recipe ON recipe.version = recipe_version,
LATERAL (
    SELECT replaced_in IS NULL AS is_newest, ARRAY(
        SELECT kept FROM unnest(%(releases)s::integer[]) AS kept
        WHERE kept >= one.revision AND (replaced_in IS NULL OR kept < replaced_in)
    ) AS releases
) AS need
WHERE sha256 IS NOT NULL AND (is_newest OR releases <> '{}')
ORDER BY y;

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
