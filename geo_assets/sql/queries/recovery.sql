-- name: layer_records
-- Returns the journal records that hold a layer's listed files, delivery times and watermarks.
SELECT record FROM audit_log
WHERE layer = %(layer)s AND kind IN ('revision', 'release', 'watermark') ORDER BY number;

-- name: restore_layer
-- Rebuilds a layer's row from its history, and clears the fingerprint and the environment. An
-- identical redelivery advances delivered_at without a journal record, so a later time that the
-- row already has for the same revision is kept.
INSERT INTO layer (name, revision, release, held, fingerprint, delivered_at)
SELECT %(layer)s, max(number), served.release, coalesce(served.held, false), '', %(delivered_at)s
FROM revision LEFT JOIN (
    SELECT release, held FROM serving WHERE layer = %(layer)s ORDER BY since DESC LIMIT 1
) AS served ON true
WHERE layer = %(layer)s GROUP BY served.release, served.held
ON CONFLICT (name) DO UPDATE SET (revision, release, held, fingerprint, environment, delivered_at) = (
    excluded.revision, excluded.release, excluded.held, excluded.fingerprint, NULL,
    CASE WHEN layer.revision = excluded.revision
        THEN greatest(layer.delivered_at, excluded.delivered_at) ELSE excluded.delivered_at END
);

-- name: set_fingerprint
UPDATE layer SET (fingerprint, environment) = (%(fingerprint)s, %(environment)s)
WHERE name = %(layer)s;

-- name: drop_replaced_scenes
-- Deletes the rows of scene that a later change has made obsolete, as in an old backup.
DELETE FROM scene WHERE layer = %(layer)s AND EXISTS (
    SELECT FROM scene_change AS later
    WHERE (later.layer, later.name) = (scene.layer, scene.name) AND later.revision > scene.revision
);

-- name: unlisted_scenes
-- Returns the scenes of the newest revision that have no row in the table scene.
SELECT name FROM scene_version WHERE layer = %(layer)s AND replaced_in IS NULL
EXCEPT SELECT name FROM scene WHERE layer = %(layer)s;

-- name: drop_ledger
DELETE FROM tile WHERE layer = %(layer)s;

-- name: newest_versions
-- Returns each tile's newest version, unless that version records a removal.
SELECT z, x, y, built_at, sha256 IS NULL AS empty FROM (
    SELECT DISTINCT ON (z, x, y) z, x, y, built_at, work_key, sha256
    FROM tile_version WHERE layer = %(layer)s ORDER BY z, x, y, revision DESC, built_at DESC
) AS newest WHERE work_key IS NOT NULL;

-- name: drop_publications
WITH dropped AS (DELETE FROM shard) DELETE FROM publication;

-- name: copy_tile_versions_as_text
COPY tile_version (
    layer, revision, step_id, built_at, z, x, y,
    work_key, source_digest, sha256, size, valid_px_pct, inputs, used, left_out
) FROM STDIN (NULL 'None', FORMAT text);

-- name: restore_mercator_ledger
INSERT INTO tile (layer, z, x, y, built_at, empty)
SELECT %(layer)s, z, x, y, built_at, sha256 IS NULL FROM (
    SELECT DISTINCT ON (z, x, y) z, x, y, built_at, work_key IS NULL AS is_removal, sha256
    FROM tile_version WHERE layer = %(layer)s ORDER BY z, x, y, revision DESC, built_at DESC
) AS newest WHERE NOT is_removal;

-- name: spatial_index_to_postpone
-- Returns the definition of the ledger's spatial index, if the ledger is empty and we may drop it.
SELECT pg_get_indexdef(oid) AS definition FROM pg_class
WHERE oid = to_regclass('tile_geom') AND pg_has_role(relowner, 'USAGE') AND NOT EXISTS (TABLE tile);

-- name: drop_spatial_index
DROP INDEX tile_geom;
