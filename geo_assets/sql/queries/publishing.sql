-- name: publication
SELECT release FROM publication WHERE (layer, target) = (%(layer)s, %(target)s);

-- name: record_publication
INSERT INTO publication (layer, target, release) VALUES (%(layer)s, %(target)s, %(release)s)
ON CONFLICT (layer, target) DO UPDATE SET release = excluded.release;

-- name: release_recipe
SELECT settings FROM revision JOIN recipe ON recipe.version = recipe_version
WHERE (layer, number) = (%(layer)s, %(release)s);

-- name: sample_tiles
-- At each zoom, one tile that has stood unchanged since the given release.
SELECT sample.*
FROM generate_series(0, %(deepest)s::integer) AS zoom,
    LATERAL (
        SELECT z, x, y FROM tile
        WHERE (layer, z) = (%(layer)s, zoom) AND NOT empty AND (
            SELECT revision FROM tile_version
            WHERE (layer, z, x, y, built_at) = (tile.layer, tile.z, tile.x, tile.y, tile.built_at)
        ) <= %(release)s
        ORDER BY x, y LIMIT 1
    ) AS sample;

-- name: count_versions_between
SELECT count(DISTINCT (z, x, y)) AS tiles FROM tile_version
WHERE layer = %(layer)s AND revision > %(after)s AND revision <= %(release)s;

-- name: versions_between
-- Each tile that any revision in the range touched, as the release has it.
SELECT DISTINCT ON (z, x, y) z, x, y, work_key, sha256, size
FROM tile_version
WHERE layer = %(layer)s AND revision > %(after)s AND revision <= %(release)s
ORDER BY z, x, y, revision DESC, built_at DESC;
