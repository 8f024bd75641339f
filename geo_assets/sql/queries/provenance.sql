-- name: served_at
SELECT release FROM serving
WHERE layer = %(layer)s AND since <= coalesce(%(moment)s::timestamptz, 'infinity')
ORDER BY since DESC LIMIT 1;

-- name: describe_release
SELECT number, released_at, tiles, min_zoom, top_zoom, mosaic_order, actor, run_id, settings
FROM release JOIN revision USING (layer, number) JOIN recipe ON recipe.version = recipe_version
WHERE (layer, number) = (%(layer)s, %(release)s);

-- name: release_numbers
SELECT number FROM release WHERE layer = %(layer)s ORDER BY number;

-- name: scenes_of_release
SELECT name, id, sha256, acquired_at, (facts ->> 'ground_size')::float8 AS ground_size,
    (facts ->> 'cloud_cover')::float8 AS cloud_cover, facts #> '{treatment,balance}' AS balance,
    facts #>> '{treatment,tracing,picture}' IS NOT NULL AS has_collar
FROM scene_version
WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(release)s::integer
    AND (%(digests)s::bytea[] IS NULL OR sha256 = ANY(%(digests)s::bytea[]));

-- name: versions_in_release
SELECT address.*, found.*, (SELECT algorithm FROM process_step WHERE id = step_id)
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y),
    LATERAL (
        SELECT revision, built_at, step_id, work_key, sha256, valid_px_pct, left_out,
            inputs, coalesce(used, inputs) AS used
        FROM tile_version
        WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
            AND revision <= %(release)s
        ORDER BY revision DESC, built_at DESC LIMIT 1
    ) AS found
WHERE work_key IS NOT NULL;

-- name: input_digests
SELECT step_id, number, coalesce(source_id, dataset_id) AS id, coalesce(
    (SELECT sha256 FROM source WHERE id = source_id),
    (SELECT sha256 FROM dataset WHERE id = dataset_id)
) AS sha256
FROM step_input WHERE step_id = ANY(%(steps)s::uuid[]);

-- name: manifest_of_step
SELECT * FROM lineage_record WHERE step_id = %(step)s;

-- name: layers_with_scenes
-- Include the layer's other scenes of equal content, because a tile that was built before its
-- scene was renamed refers to the old record.
SELECT scene.layer, array_agg(DISTINCT scene.id) AS ids,
    array_remove(array_agg(DISTINCT facts ->> 'sublayer'), NULL) AS sublayers,
    array_remove(array_agg(DISTINCT release.number), NULL) AS releases
FROM scene_version AS scene
LEFT JOIN release ON release.layer = scene.layer
    AND int4range(first_revision, replaced_in) @> release.number
WHERE (scene.layer, scene.sha256) IN (
    SELECT layer, sha256 FROM scene_version WHERE id = ANY(%(ids)s::uuid[])
)
GROUP BY scene.layer ORDER BY scene.layer;

-- name: last_releases_with
SELECT DISTINCT scene.layer, max(number) AS number FROM scene_version AS scene
JOIN release ON release.layer = scene.layer AND int4range(first_revision, replaced_in) @> number
WHERE id = ANY(%(ids)s::uuid[]) GROUP BY scene.layer, id ORDER BY 1, 2;

-- name: count_tiles_from
-- Tiles in blocks record their scenes. Overviews are found as the ancestors of those tiles.
WITH RECURSIVE reached AS (
    SELECT z::integer, x, y, min_zoom, input.number = ANY(coalesce(used, inputs)) AS used,
        version.revision <= %(release)s AND NOT EXISTS (
            SELECT FROM tile_version AS later
            WHERE (layer, z, x, y) = (version.layer, version.z, version.x, version.y)
                AND (later.revision, later.built_at) > (version.revision, version.built_at)
                AND later.revision <= %(release)s
        ) AS served
    FROM step_input AS input
    CROSS JOIN LATERAL (
        SELECT * FROM tile_version WHERE step_id = input.step_id AND input.number = ANY(inputs)
        OFFSET 0
    ) AS version
    JOIN revision ON (revision.layer, revision.number) = (version.layer, version.revision)
    WHERE version.layer = %(layer)s
        AND (source_id = ANY(%(ids)s::uuid[]) OR dataset_id = ANY(%(ids)s::uuid[]))
    UNION
    SELECT z - 1, x >> 1, y >> 1, CASE WHEN served THEN 0::smallint ELSE min_zoom END, used, served
    FROM reached WHERE z > CASE WHEN served THEN 0 ELSE min_zoom END
), address AS (
    SELECT z, x, y, bool_or(served) AS served, bool_or(served AND used) AS used,
        bool_or(used AND NOT served) AS once_used
    FROM reached GROUP BY z, x, y
)
SELECT
    count(*) FILTER (WHERE served AND drawn) AS tiles,
    count(*) FILTER (WHERE used AND drawn) AS used_tiles,
    count(*) FILTER (WHERE once_used AND NOT used) AS other_tiles
FROM address LEFT JOIN LATERAL (
    SELECT sha256 IS NOT NULL AS drawn FROM tile_version
    WHERE (layer, z, x, y) = (%(layer)s, address.z, address.x, address.y)
        AND revision <= %(release)s
    ORDER BY revision DESC, built_at DESC LIMIT 1
) AS version ON true;

-- name: layers_with_references
SELECT reference.layer, array_remove(array_agg(DISTINCT number), NULL) AS releases,
    coalesce(max(tiles) FILTER (WHERE number = layer.release), 0) AS tiles
FROM reference JOIN layer ON layer.name = reference.layer
LEFT JOIN release ON (release.layer, number) = (reference.layer, reference.revision)
WHERE source_id = ANY(%(ids)s::uuid[]) GROUP BY reference.layer ORDER BY reference.layer;
