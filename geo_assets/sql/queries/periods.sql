-- name: periods_of_layer
-- A period is served if its served release has scenes.
SELECT split_part(name, '.', 2) AS period, coalesce(tiles > 0 OR EXISTS (
    SELECT FROM scene_version AS scene
    WHERE scene.layer = layer.name AND int4range(first_revision, replaced_in) @> layer.release
), false) AS is_served
FROM layer LEFT JOIN release ON (release.layer, release.number) = (layer.name, layer.release)
WHERE starts_with(name, %(layer)s || '.') ORDER BY name COLLATE "C";

-- name: release_has_scenes
SELECT EXISTS (
    SELECT FROM scene_version
    WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(release)s::integer
) AS present;

-- name: scenes_of_periods
SELECT name, split_part(layer, '.', 2) AS period FROM scene WHERE starts_with(layer, %(layer)s || '.');

-- name: pyramids_with_pending_work
SELECT name FROM layer
WHERE starts_with(name, %(layer)s || '.') AND EXISTS (SELECT FROM pending WHERE layer = name);

-- name: blocks_of_layer
-- Return the blocks of a layer and of its periods.
WITH pyramid AS (SELECT name FROM layer WHERE split_part(name, '.', 1) = %(layer)s)
SELECT layer, z, x, y FROM block WHERE layer = ANY(ARRAY(TABLE pyramid))
UNION
SELECT layer, z, x, y FROM pending WHERE layer = ANY(ARRAY(TABLE pyramid)) AND kind = 'block';

-- name: pending_blocks_of_layer
SELECT DISTINCT layer, z, x, y FROM pending
WHERE layer = ANY(ARRAY(SELECT name FROM layer WHERE split_part(name, '.', 1) = %(layer)s))
    AND kind = 'block';
