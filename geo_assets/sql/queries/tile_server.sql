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
