-- name: publication
SELECT low, high, wording, size, sha256, signature FROM publication
WHERE (layer, target) = (%(layer)s, %(target)s);

-- name: layer_at_target
SELECT layer FROM publication WHERE target = %(target)s;

-- name: record_publication
INSERT INTO publication (layer, target, low, high, wording, size, sha256, signature)
VALUES (%(layer)s, %(target)s, %(low)s, %(high)s, %(wording)s, %(size)s, %(sha256)s, %(signature)s)
ON CONFLICT (target) DO UPDATE SET (layer, low, high, wording, size, sha256, signature) = (
    excluded.layer, excluded.low, excluded.high, excluded.wording, excluded.size, excluded.sha256,
    excluded.signature
);

-- name: newest_digest_at
SELECT sha256 FROM lineage_record WHERE (kind, uri) = ('dataset', %(uri)s)
ORDER BY recorded_at DESC LIMIT 1;

-- name: scope_of_releases
-- Return the formats and zooms of every release up to this one.
SELECT
    array_agg(DISTINCT settings ->> 'format') AS formats,
    min(min_zoom) AS min_zoom,
    max(top_zoom) AS max_zoom
FROM release JOIN revision USING (layer, number) JOIN recipe ON recipe.version = recipe_version
WHERE layer = %(layer)s AND number <= %(release)s;

-- name: last_changed_tile
SELECT z, x, y FROM tile_version
WHERE layer = %(layer)s AND revision <= %(high)s AND sha256 IS NOT NULL
ORDER BY revision DESC LIMIT 1;

-- name: addresses_outside_layer
-- Return the addresses at which the layer had no tile in any revision up to the release.
SELECT z, x, y
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE NOT EXISTS (
    SELECT FROM tile_version AS version
    WHERE (layer, version.z, version.x, version.y) = (%(layer)s, address.z, address.x, address.y)
        AND revision <= %(release)s
);

-- name: is_a_tile_of_ours
SELECT EXISTS (
    SELECT FROM layer JOIN tile_version ON tile_version.layer = layer.name
    WHERE (z, x, y, sha256) = (%(z)s, %(x)s, %(y)s, %(sha256)s)
) AS present;

-- name: release_recipe
SELECT settings FROM revision JOIN recipe ON recipe.version = recipe_version
WHERE (layer, number) = (%(layer)s, %(release)s);

-- name: count_formats
SELECT count(DISTINCT settings ->> 'format') AS formats
FROM revision JOIN recipe ON recipe.version = recipe_version
WHERE layer = %(layer)s AND number BETWEEN %(low)s AND %(high)s;

-- name: sample_tiles
-- For each zoom, return one tile that every release from low to high has.
SELECT sample.*
FROM (SELECT min_zoom, top_zoom FROM revision WHERE (layer, number) = (%(layer)s, %(low)s)) AS cut,
    generate_series(min_zoom::integer, top_zoom::integer) AS zoom,
    LATERAL (
        SELECT z, x, y FROM tile_version AS one
        WHERE (layer, z) = (%(layer)s, zoom) AND revision <= %(low)s AND sha256 IS NOT NULL
            AND NOT EXISTS (
                SELECT FROM tile_version
                WHERE (layer, z, x, y) = (one.layer, one.z, one.x, one.y)
                    AND revision BETWEEN one.revision AND %(high)s AND sha256 IS NULL
                OFFSET 0  -- Test tiles one by one, since the first nearly always fits.
            )
        ORDER BY x, y LIMIT 1
    ) AS sample;

-- name: count_tiles_touched
-- Count the versions in a range of revisions, but no more than the given number.
SELECT count(*) AS tiles FROM (
    SELECT FROM tile_version
    WHERE layer = %(layer)s AND revision > %(after)s AND revision <= %(until)s LIMIT %(most)s
) AS some_versions;

-- name: tiles_touched
-- Return the release's version of each tile that any revision in the range touched, and the sizes
-- of the versions that the other releases have there. If subtrees are given, look only at those.
-- The tiles of a metatile come together, and have the same `root`.
SELECT z, x, y, work_key, sha256, size, ARRAY(
    SELECT theirs.size FROM unnest(%(others)s::integer[]) AS other, LATERAL (
        SELECT sha256, size FROM tile_version
        WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y) AND revision <= other
        ORDER BY revision DESC, built_at DESC LIMIT 1
    ) AS theirs WHERE theirs.sha256 IS NOT NULL
) AS other_sizes, root
FROM (
    SELECT z, x, y FROM tile_version
    WHERE layer = %(layer)s AND revision > %(after)s AND revision <= %(until)s AND %(is_whole)s
    UNION
    SELECT found.*
    FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[], %(last_zooms)s::integer[])
            AS top (z, x, y, last_zoom),
        generate_series(0, last_zoom - top.z) AS depth,
        generate_series(top.x << depth, ((top.x + 1) << depth) - 1) AS col,
        LATERAL (
            SELECT z, x, y FROM (
                SELECT z, x, y, revision FROM tile_version
                WHERE (layer, z, x) = (%(layer)s, top.z + depth, col)
                    AND y >= top.y << depth AND y < (top.y + 1) << depth
                OFFSET 0
            ) AS in_column WHERE revision > %(after)s AND revision <= %(until)s
        ) AS found
) AS address
CROSS JOIN LATERAL (
    SELECT CASE WHEN depth < 0 THEN -1 ELSE ((x >> depth)::bigint << 32) + (y >> depth) END AS root
    FROM (SELECT z - %(metatile_zoom)s::integer AS depth) AS below
) AS grouped
LEFT JOIN LATERAL (
    SELECT work_key, sha256, size FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
        AND revision <= %(release)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS version ON true
ORDER BY root, z, x, y;

-- name: images_at
-- Return those of the tiles that have the newest recipe among them.
SELECT z, x, y, work_key, sha256, size, settings ->> 'format' AS format
FROM (
    SELECT *, first_value(recipe_version) OVER (ORDER BY revision DESC) AS newest
    FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
    JOIN tile_ledger USING (z, x, y)
    WHERE layer = %(layer)s AND sha256 IS NOT NULL
) AS found JOIN recipe ON recipe.version = recipe_version
WHERE recipe_version = newest;

-- name: preview_tiles
-- Return a few tiles at every zoom. One more than a preview holds shows that there are too many.
SELECT found.*
FROM generate_series(0, %(deepest)s::integer) AS zoom,
    LATERAL (
        SELECT z, x, y FROM tile WHERE (layer, z) = (%(layer)s, zoom) AND NOT empty
        ORDER BY x, y LIMIT %(most)s + 1
    ) AS found;
