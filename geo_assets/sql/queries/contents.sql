-- name: tiles_of_release
SELECT * FROM (
    SELECT DISTINCT ON (z, x, y) z, x, y, work_key, sha256, size FROM tile_version
    WHERE layer = %(layer)s AND revision <= %(release)s
    ORDER BY z, x, y, revision DESC, built_at DESC
) AS newest WHERE sha256 IS NOT NULL;

-- name: tiles_in_square
-- Return the tiles that the release has in a square, given its corner and its side.
SELECT found.* FROM generate_series(%(x)s::integer, %(x)s::integer + %(side)s - 1) AS col, LATERAL (
    SELECT DISTINCT ON (y) x, y, work_key, sha256 FROM tile_version
    WHERE (layer, z, x) = (%(layer)s, %(z)s, col) AND y >= %(y)s AND y < %(y)s::integer + %(side)s
        AND revision <= %(release)s
    ORDER BY y, revision DESC, built_at DESC
) AS found WHERE sha256 IS NOT NULL;

-- name: tiles_in_rows
SELECT * FROM (
    SELECT DISTINCT ON (y) z, x, y, work_key, sha256, size, valid_px_pct FROM tile_version
    WHERE (layer, z, x) = (%(layer)s, %(z)s, %(x)s) AND y >= %(first)s AND y < %(end)s
        AND revision <= %(release)s
    ORDER BY y, revision DESC, built_at DESC
) AS newest WHERE sha256 IS NOT NULL;

-- name: tiles_differing
SELECT z, x, y, before.sha256 IS NOT NULL AS was_there, after.sha256 IS NOT NULL AS is_there
FROM (
    SELECT DISTINCT z, x, y FROM tile_version
    WHERE layer = %(layer)s AND revision > least(%(since)s, %(release)s)
        AND revision <= greatest(%(since)s, %(release)s)
) AS address
LEFT JOIN LATERAL (
    SELECT sha256 FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y) AND revision <= %(since)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS before ON true
LEFT JOIN LATERAL (
    SELECT sha256 FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
        AND revision <= %(release)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS after ON true
WHERE before.sha256 IS DISTINCT FROM after.sha256
ORDER BY z, x, y;

-- name: ground_of_release
SELECT name, coalesce(facts #>> '{treatment,extent}', facts ->> 'extent') AS extent,
    facts ->> 'footprint' AS footprint, facts -> 'columns' AS columns,
    facts ->> 'sublayer' AS sublayer
FROM scene_version
WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(release)s::integer
ORDER BY name;

-- name: cutline_of_release
SELECT extent FROM reference JOIN source ON id = source_id
WHERE (layer, revision, kind) = (%(layer)s, %(release)s, 'cutline');

-- name: served_releases
-- Leave out the layers whose tiles are in their periods, and the periods that have no scenes.
SELECT name, release
FROM layer
JOIN release ON (release.layer, release.number) = (layer.name, layer.release)
JOIN revision ON (revision.layer, revision.number) = (layer.name, layer.release)
JOIN recipe ON recipe.version = revision.recipe_version
WHERE NOT settings ? 'period' AND (tiles > 0 OR EXISTS (
    SELECT FROM scene_version AS scene
    WHERE scene.layer = layer.name AND int4range(first_revision, replaced_in) @> layer.release
));

-- name: pending_blocks
SELECT DISTINCT z, x, y FROM pending WHERE layer = %(layer)s AND kind = 'block';

-- name: sizes_by_column
SELECT z, x, array_agg(y) AS ys, array_agg(size) AS sizes FROM (
    SELECT DISTINCT ON (z, x, y) z, x, y, size, sha256 IS NULL AS empty FROM tile_version
    WHERE layer = %(layer)s AND revision <= %(release)s
    ORDER BY z, x, y, revision DESC, built_at DESC
) AS newest WHERE NOT empty GROUP BY z, x;
