-- name: layer_status
SELECT
    layer.revision,
    layer.release,
    layer.fingerprint,
    layer.delivered_at,
    mark.watermark,
    coalesce(release.tiles, 0) AS tiles,
    (SELECT count(DISTINCT (z, x, y)) FROM pending WHERE layer = %(layer)s) AS pending
FROM layer
LEFT JOIN release ON (release.layer, release.number) = (layer.name, layer.release)
LEFT JOIN source_watermark AS mark ON mark.layer = layer.name
WHERE layer.name = %(layer)s;

-- name: lock_head
SELECT revision, release, delivered_at FROM layer WHERE name = %(layer)s FOR UPDATE;

-- name: count_tiles
SELECT count(*) AS tiles FROM tile WHERE layer = %(layer)s AND NOT empty;

-- name: serve_release
UPDATE layer SET release = %(release)s WHERE name = %(layer)s;

-- name: advance_watermark
-- Gives a row only if it moved.
INSERT INTO source_watermark AS mark (layer, watermark, advanced_at)
VALUES (%(layer)s, %(watermark)s, %(now)s)
ON CONFLICT (layer) DO UPDATE SET (watermark, advanced_at)
    = (excluded.watermark, excluded.advanced_at)
WHERE excluded.watermark > mark.watermark
RETURNING watermark;
