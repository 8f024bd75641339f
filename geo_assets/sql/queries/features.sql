-- name: feature_index
-- Return the feature versions in a range of ids, without withdrawals. They are packed as records of
-- a fixed width, for NumPy to read.
SELECT string_agg(
    int8send(id) || digest
        || float8send(west) || float8send(south) || float8send(east) || float8send(north)
        || int4send(corners) || int4send(weight) || int2send(least(tags, 32767)::smallint)
        || int2send(CASE WHEN cardinality(%(sublayers)s::text[]) = 0 THEN 0
            ELSE coalesce(array_position(%(sublayers)s::text[], split_part(key, '/', 1)), 0) - 1
        END::smallint)
        || set_byte(set_byte('\x0000', 0, kind), 1, coalesce(min_zoom, 0)),
    ''
) AS packed, string_agg(uuid_send(delivery), '') AS deliveries
FROM feature_version
WHERE layer = %(layer)s AND id BETWEEN %(first)s AND %(last)s AND digest IS NOT NULL;

-- name: features_replaced
SELECT string_agg(int8send(replaces), '') AS packed FROM feature_version
WHERE layer = %(layer)s AND id > %(after)s AND id <= %(last)s AND replaces IS NOT NULL;

-- name: feature_manifests
SELECT sha256, first_id, last_id FROM feature_manifest
WHERE layer = %(layer)s AND revision <= %(revision)s ORDER BY first_id;

-- name: feature_keys
SELECT key, id FROM feature_version WHERE layer = %(layer)s AND id = ANY(%(ids)b::bigint[]);

-- name: inventory_of_scene
SELECT part, entries FROM scene_inventory
WHERE (layer, name, basis) = (%(layer)s, %(name)s, %(basis)s) ORDER BY part;

-- name: put_inventory
INSERT INTO scene_inventory (layer, name, part, basis, entries)
VALUES (%(layer)s, %(name)s, %(part)s, %(basis)s, %(entries)b)
ON CONFLICT (layer, name, part) DO UPDATE SET (basis, entries) = (excluded.basis, excluded.entries);

-- name: drop_inventory
DELETE FROM scene_inventory WHERE (layer, name) = (%(layer)s, %(name)s)
    AND (basis <> %(basis)s OR part <> ALL(%(parts)s::integer[]));

-- name: drop_other_inventories
DELETE FROM scene_inventory WHERE layer = %(layer)s AND name <> ALL(%(names)s::text[]);

-- name: feature_shapes
SELECT id, ST_AsBinary(geom) AS shape FROM feature_version
WHERE layer = %(layer)s AND id = ANY(%(ids)b::bigint[]);

-- name: kinds_of_records
SELECT id, kind FROM lineage_record WHERE id = ANY(%(ids)s::uuid[]);

-- name: copy_feature_versions
COPY feature_version (layer, revision, id, replaces, key, valid_at, digest, delivery, properties, geom, min_zoom)
FROM STDIN (FORMAT BINARY);

-- name: feature_versions_between
SELECT id, replaces, key, valid_at, digest, delivery, properties, ST_AsEWKB(geom, 'NDR') AS shape,
    revision, min_zoom
FROM feature_version WHERE layer = %(layer)s AND id BETWEEN %(first)s AND %(last)s ORDER BY id;

-- name: feature_outside_manifests
SELECT layer, key FROM feature_version AS version WHERE NOT EXISTS (
    SELECT FROM feature_manifest WHERE layer = version.layer AND id BETWEEN first_id AND last_id
) LIMIT 1;

-- name: plan_queries_once
-- Planning `tile_shapes` takes longer than running it.
SET plan_cache_mode = force_generic_plan;

-- name: feature_records
-- Return the key, the properties and, unless it is large, the geometry of each feature, packed.
SELECT string_agg(int8send(id) || int4send(length(text)) || int4send(length(shape)), '') AS sizes,
    string_agg(text || shape, '') AS records
FROM (
    SELECT id,
        convert_to(key, 'UTF8') || '\x00'::bytea || convert_to(properties::text, 'UTF8') || '\x00'::bytea AS text,
        CASE WHEN corners <= %(most)s THEN ST_AsBinary(geom, 'NDR') ELSE '' END AS shape
    FROM feature_version WHERE layer = %(layer)s AND id = ANY(%(ids)s::bigint[]) OFFSET 0
) AS found;

-- name: tile_shapes
-- Return the features' geometries in tile units, in the order given. A geometry collection is
-- requested once for each dimension, and any other geometry once with the dimension 0.
-- A shape that is smaller than the tile's units becomes the smallest shape that they can show.
-- A large geometry is given as a piece that has already been cut down to the tile.
SELECT ST_AsBinary(coalesce(
    ST_AsMVTGeom(
        CASE WHEN tolerance = 0 OR size < 16 * tolerance THEN part
            WHEN kind = 4 THEN ST_RemoveRepeatedPoints(part, tolerance)
            ELSE ST_Simplify(part, tolerance)
        END,
        bounds, %(units)s::integer, %(buffer)s::integer
    ),
    ST_AsMVTGeom(
        CASE ST_Dimension(part)
            WHEN 2 THEN ST_Expand(ST_PointOnSurface(part), 0.6 * unit)
            WHEN 1 THEN ST_BoundingDiagonal(ST_Expand(ST_PointOnSurface(part), 0.6 * unit), true)
        END,
        bounds, %(units)s::integer, %(buffer)s::integer
    )
), 'NDR') AS shape
FROM (
    SELECT %(tolerance)s::float8 AS tolerance, %(unit)s::float8 AS unit,
        ST_MakeBox2D(ST_Point(%(west)s, %(south)s), ST_Point(%(east)s, %(north)s)) AS bounds
) AS tile,
unnest(%(ids)s::bigint[], %(dimensions)s::integer[], %(pieces)b::bytea[])
    WITH ORDINALITY AS wanted (id, type, piece, place),
LATERAL (
    SELECT kind, (east - west) + (north - south) AS size,
        CASE WHEN type = 0 THEN coalesce(ST_GeomFromWKB(piece), geom)
            ELSE ST_CollectionExtract(coalesce(ST_GeomFromWKB(piece), geom), type)
        END AS part
    FROM feature_version WHERE (layer, id) = (%(layer)s, wanted.id) OFFSET 0
) AS found
ORDER BY place;

-- name: features_in_reach
-- Return a release's features that touch a box, in tile order, and mark those near a point.
SELECT id, key, digest, delivery, revision, west, south, east, north, corners, weight, tags, kind,
    coalesce(min_zoom, 0) AS min_zoom,
    CASE WHEN near THEN properties END AS properties, near
FROM feature_version AS version,
    LATERAL (
        SELECT coalesce(
            ST_DWithin(geom, ST_SetSRID(ST_Point(%(x)s::float8, %(y)s::float8), ST_SRID(geom)), %(distance)s::float8
                * (ST_Dimension(geom) < 2 OR kind = 7)::integer), false
        ) AS near
    ) AS pointed
WHERE layer = %(layer)s AND revision <= %(release)s
    AND geom && ST_MakeEnvelope(%(west)s, %(south)s, %(east)s, %(north)s)
    AND ST_Intersects(geom, ST_MakeEnvelope(%(west)s, %(south)s, %(east)s, %(north)s, ST_SRID(geom)))
    AND NOT EXISTS (
        SELECT FROM feature_version
        WHERE (layer, replaces) = (%(layer)s, version.id) AND revision <= %(release)s
    )
ORDER BY (east - west) + (north - south) DESC, digest;

-- name: feature_history
SELECT
    version.revision, version.digest, replaces, properties, version.valid_at, observed_at,
    revision.actor, delivery, record.uri, record.sha256,
    ST_AsEWKB(geom) IS DISTINCT FROM lag(ST_AsEWKB(geom)) OVER (ORDER BY version.id) AS reshaped,
    (
        SELECT min(number) FROM release WHERE layer = %(layer)s AND number >= version.revision
    ) AS release
FROM feature_version AS version
JOIN revision ON (revision.layer, number) = (version.layer, version.revision)
LEFT JOIN LATERAL (SELECT * FROM lineage_record WHERE id = delivery LIMIT 1) AS record ON true
WHERE version.layer = %(layer)s AND key = %(key)s ORDER BY version.id;

-- name: feature_counts
SELECT
    coalesce(sum((facts ->> 'features')::bigint), 0)::bigint AS count,
    coalesce(sum((facts ->> 'repaired')::bigint), 0)::bigint AS repaired,
    coalesce(sum((facts ->> 'without_geometry')::bigint), 0)::bigint AS without_geometry,
    coalesce(sum((facts ->> 'outside_grid')::bigint), 0)::bigint AS outside_grid
FROM scene JOIN scene_change USING (layer, name, revision) WHERE layer = %(layer)s;

-- name: left_out_by_zoom
SELECT z AS zoom, count(*) AS tiles, sum(left_out)::bigint AS features
FROM tile_ledger WHERE layer = %(layer)s AND left_out > 0 GROUP BY z ORDER BY z;
