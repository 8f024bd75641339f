-- name: layer_status
-- The counts of a layer include those of its periods, and a period has its layer's watermark.
WITH pyramid AS MATERIALIZED (
    SELECT name, held, tiles, cleared.number AS cleared,
        revision IS DISTINCT FROM (SELECT max(number) FROM release WHERE layer = name) AS unreleased,
        (
            SELECT number FROM release_state AS waiting
            WHERE layer = name AND number > coalesce(cleared.number, 0) AND review = 'staged'
                AND NOT EXISTS (SELECT FROM review WHERE layer = name AND release > waiting.number)
                AND NOT EXISTS (SELECT FROM expiry WHERE (layer, release) = (name, waiting.number))
            ORDER BY number DESC LIMIT 1
        ) AS staged,
        (
            SELECT min(released_at) FROM release AS later
            WHERE later.layer = name AND later.number > coalesce(layer.release, 0)
        ) AS outdated_at
    FROM layer
    LEFT JOIN release ON (release.layer, release.number) = (layer.name, layer.release)
    LEFT JOIN LATERAL (
        SELECT number FROM release_state
        WHERE layer = name AND coalesce(review, 'approved') = 'approved'
        ORDER BY number DESC LIMIT 1
    ) AS cleared ON true
    WHERE name = %(layer)s OR starts_with(name, %(layer)s || '.')
), period AS (SELECT * FROM pyramid WHERE name <> %(layer)s)
SELECT
    layer.revision,
    layer.release,
    (SELECT max(number) FROM release WHERE layer = %(layer)s) AS newest,
    layer.held,
    layer.fingerprint,
    layer.environment,
    CASE WHEN strpos(layer.name, '.') = 0 THEN layer.delivered_at END AS delivered_at,
    mark.watermark,
    CASE WHEN outdated.at IS NULL THEN mark.watermark
        ELSE watermark_before(mark.layer, outdated.at)
    END AS served_watermark,
    own.cleared,
    own.staged AS own_staged,
    ARRAY(SELECT split_part(name, '.', 2) FROM period WHERE staged > 0 ORDER BY 1) AS staged_periods,
    CASE WHEN coalesce(settings ? 'period', true)
        THEN (SELECT coalesce(sum(tiles), 0)::bigint FROM period) ELSE release.tiles
    END AS tiles,
    (
        SELECT count(DISTINCT (pending.layer, z, x, y)) FROM pending
        WHERE pending.layer = ANY(ARRAY(SELECT name FROM period) || layer.name)
    ) AS pending,
    ARRAY(SELECT split_part(name, '.', 2) FROM period WHERE held ORDER BY 1) AS held_periods,
    EXISTS (SELECT FROM period WHERE unreleased) AS has_unreleased_period
FROM layer
JOIN pyramid AS own USING (name)
CROSS JOIN (SELECT min(outdated_at) AS at FROM pyramid) AS outdated
LEFT JOIN release ON (release.layer, release.number) = (layer.name, layer.release)
LEFT JOIN revision ON (revision.layer, revision.number) = (layer.name, layer.release)
LEFT JOIN recipe ON recipe.version = revision.recipe_version
LEFT JOIN source_watermark AS mark ON mark.layer = split_part(layer.name, '.', 1)
WHERE layer.name = %(layer)s;

-- name: lock_head
SELECT FROM layer WHERE name = %(layer)s FOR UPDATE;

-- name: count_tiles
-- After a small change, correct the count of the release `since`. The periods of a layer have been
-- released before it, so their tiles need not be counted again.
WITH touched AS (
    SELECT z, x, y FROM tile_version WHERE layer = %(layer)s AND revision > %(since)s::integer
    LIMIT 100000
), period AS (
    SELECT sum(tiles)::bigint AS tiles FROM layer
    JOIN release ON (release.layer, release.number) = (layer.name, layer.revision)
    WHERE starts_with(name, %(layer)s || '.')
)
SELECT CASE WHEN %(since)s IS NULL OR period.tiles IS NOT NULL OR (SELECT count(*) FROM touched) = 100000
    THEN (SELECT count(*) FROM tile WHERE layer = %(layer)s AND NOT empty) + coalesce(period.tiles, 0)
    ELSE (SELECT tiles FROM release WHERE (layer, number) = (%(layer)s, %(since)s)) + (
        SELECT count(*) FILTER (WHERE NOT now.empty) - count(before.sha256)
        FROM (SELECT DISTINCT * FROM touched) AS address
        LEFT JOIN LATERAL (
            SELECT empty FROM tile
            WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y) LIMIT 1
        ) AS now ON true
        LEFT JOIN LATERAL (
            SELECT sha256 FROM tile_version
            WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
                AND revision <= %(since)s
            ORDER BY revision DESC, built_at DESC LIMIT 1
        ) AS before ON true
    )
END AS tiles FROM period;

-- name: serve_release
UPDATE layer SET (release, held) = (%(release)s, %(held)s) WHERE name = %(layer)s;

-- name: next_serving_time
-- The time is later than the previous one, even if another machine's clock was ahead.
SELECT greatest(%(now)s, max(since) + interval '1 microsecond') AS since
FROM serving WHERE layer = %(layer)s;

-- name: releases_of_layer
SELECT
    release.number, released_at, tiles, actor, recipe_version,
    min_zoom, top_zoom, block_zoom, mosaic_order,
    (SELECT review FROM release_state WHERE (layer, number) = (%(layer)s, release.number)),
    (SELECT settings FROM recipe WHERE version = recipe_version),
    (
        SELECT jsonb_object_agg(kind, encode(sha256, 'hex'))
        FROM reference JOIN source ON id = source_id
        WHERE (reference.layer, reference.revision) = (%(layer)s, release.number)
    ) AS digests,
    EXISTS (SELECT FROM expiry WHERE (layer, release) = (%(layer)s, release.number)) AS expired
FROM release JOIN revision USING (layer, number) WHERE layer = %(layer)s ORDER BY number;

-- name: scene_changes_by_release
SELECT
    (SELECT min(number) FROM release WHERE layer = %(layer)s AND number >= revision) AS release,
    kind,
    count(DISTINCT name) AS scenes
FROM scene_change WHERE layer = %(layer)s GROUP BY 1, 2;

-- name: feature_changes_by_release
SELECT
    (SELECT min(number) FROM release WHERE layer = %(layer)s AND number >= revision) AS release,
    kind,
    sum(features)::bigint AS features
FROM (
    SELECT revision, count(*) AS features, CASE
        WHEN digest IS NULL THEN 'withdrawn' WHEN replaces IS NULL THEN 'added' ELSE 'corrected'
    END AS kind
    FROM feature_version WHERE layer = %(layer)s GROUP BY 1, 3
) AS counts GROUP BY 1, 2;

-- name: recorded_layers
SELECT DISTINCT layer AS name FROM revision ORDER BY layer;

-- name: advance_watermark
-- A row is returned only if the watermark advanced.
INSERT INTO source_watermark AS mark (layer, watermark, advanced_at)
VALUES (%(layer)s, %(watermark)s, %(now)s)
ON CONFLICT (layer) DO UPDATE SET (watermark, advanced_at)
    = (excluded.watermark, excluded.advanced_at)
WHERE excluded.watermark > mark.watermark
RETURNING watermark;

-- name: has_any_release
SELECT EXISTS (SELECT FROM release) AS present;

-- name: count_tiles_built_by
-- A tile that several of the runs built counts once.
SELECT count(DISTINCT (z, x, y)) AS tiles FROM tile_version
WHERE layer = %(layer)s AND sha256 IS NOT NULL
    AND step_id IN (SELECT id FROM process_step WHERE run_id = ANY(%(runs)s::text[]));
