-- name: layer_records
SELECT record FROM audit_log
WHERE layer = %(layer)s AND kind IN ('revision', 'release', 'watermark') ORDER BY number;

-- name: restore_layer
-- A time of delivery that is there already may be later than the journal's.
INSERT INTO layer (name, revision, release, held, fingerprint, delivered_at)
SELECT %(layer)s, max(number), served.release, coalesce(served.held, false), '', %(delivered_at)s
FROM revision LEFT JOIN (
    SELECT release, held FROM serving WHERE layer = %(layer)s ORDER BY since DESC LIMIT 1
) AS served ON true
WHERE layer = %(layer)s GROUP BY served.release, served.held
ON CONFLICT (name) DO UPDATE SET (revision, release, held, fingerprint, delivered_at) = (
    excluded.revision, excluded.release, excluded.held, excluded.fingerprint,
    CASE WHEN layer.revision = excluded.revision
        THEN greatest(layer.delivered_at, excluded.delivered_at) ELSE excluded.delivered_at END
);

-- name: set_fingerprint
UPDATE layer SET fingerprint = %(fingerprint)s WHERE name = %(layer)s;

-- name: drop_replaced_scenes
DELETE FROM scene WHERE layer = %(layer)s AND EXISTS (
    SELECT FROM scene_change AS later
    WHERE (later.layer, later.name) = (scene.layer, scene.name) AND later.revision > scene.revision
);

-- name: unlisted_scenes
SELECT name FROM scene_version WHERE layer = %(layer)s AND replaced_in IS NULL
EXCEPT SELECT name FROM scene WHERE layer = %(layer)s;

-- name: drop_ledger
DELETE FROM tile WHERE layer = %(layer)s;

-- name: newest_versions
SELECT z, x, y, built_at, sha256 IS NULL AS empty FROM (
    SELECT DISTINCT ON (z, x, y) z, x, y, built_at, work_key, sha256
    FROM tile_version WHERE layer = %(layer)s ORDER BY z, x, y, revision DESC, built_at DESC
) AS newest WHERE work_key IS NOT NULL;

-- name: drop_publications
DELETE FROM publication;
