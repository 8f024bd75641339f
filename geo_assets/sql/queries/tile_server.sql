-- Queries of the HTTP server that `geo-assets serve` runs.

-- name: stored_tiles_in_square
-- Return a release's tiles that are not empty, in the square of `side` tiles whose top left is x, y.
-- Each column of tiles is looked up separately, so that it is one range of the primary key.
SELECT found.* FROM generate_series(%(x)s::integer, %(x)s::integer + %(side)s - 1) AS col, LATERAL (
    SELECT DISTINCT ON (y) x, y, work_key, sha256, size FROM tile_version
    WHERE (layer, z, x) = (%(layer)s, %(z)s, col) AND y >= %(y)s AND y < %(y)s::integer + %(side)s
        AND revision <= %(release)s
    ORDER BY y, revision DESC, built_at DESC
) AS found WHERE sha256 IS NOT NULL;

-- name: expired_releases
-- The served release and the newest are kept, even if they have expired.
SELECT name, expiry.release FROM expiry JOIN layer ON name = expiry.layer
WHERE expiry.release IS DISTINCT FROM layer.release
    AND expiry.release < (SELECT max(number) FROM release WHERE layer = name);

-- name: scenes_differing
SELECT name, CASE
    WHEN before.sha256 IS NULL THEN 'added' WHEN after.sha256 IS NULL THEN 'withdrawn'
    ELSE 'corrected'
END AS kind
FROM (
    SELECT name, sha256 FROM scene_version
    WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(since)s::integer
) AS before FULL JOIN (
    SELECT name, sha256 FROM scene_version
    WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(release)s::integer
) AS after USING (name)
WHERE before.sha256 IS DISTINCT FROM after.sha256 ORDER BY name;

-- name: features_differing
-- Count the features that differ between two releases, of which `low` is the earlier.
SELECT count(*) FILTER (WHERE before IS NULL) AS added,
    count(*) FILTER (WHERE before IS NOT NULL AND after IS NOT NULL) AS corrected,
    count(*) FILTER (WHERE after IS NULL) AS withdrawn
FROM (
    SELECT (array_agg(digest ORDER BY id DESC))[1] AS after,
        (array_agg(replaces ORDER BY id))[1] AS replaced
    FROM feature_version
    WHERE layer = %(layer)s AND revision > %(low)s AND revision <= %(high)s GROUP BY key
) AS changed LEFT JOIN LATERAL (
    SELECT digest AS before FROM feature_version WHERE (layer, id) = (%(layer)s, replaced)
) AS old ON true
WHERE before IS DISTINCT FROM after;

-- name: coverage_lost
-- Return the tiles of one zoom that have fewer valid pixels than before, with the share lost.
SELECT z, x, y, (before.valid - coalesce(after.valid, 0)) / 100 AS lost
FROM (
    SELECT DISTINCT z, x, y FROM tile_version
    WHERE layer = %(layer)s AND z = %(z)s AND revision > least(%(since)s, %(release)s)
        AND revision <= greatest(%(since)s, %(release)s)
) AS address
JOIN LATERAL (
    SELECT CASE WHEN sha256 IS NOT NULL THEN coalesce(valid_px_pct, 100) END AS valid
    FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y) AND revision <= %(since)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS before ON true
LEFT JOIN LATERAL (
    SELECT CASE WHEN sha256 IS NOT NULL THEN coalesce(valid_px_pct, 100) END AS valid
    FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y) AND revision <= %(release)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS after ON true
WHERE before.valid > coalesce(after.valid, 0);
