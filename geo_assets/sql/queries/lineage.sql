-- name: known_sources
SELECT id FROM source WHERE id = ANY(%(ids)s);

-- name: records_by_id
SELECT * FROM lineage_record WHERE id = ANY(%(ids)s::uuid[]);

-- name: records_by_uri
SELECT * FROM lineage_record WHERE uri = ANY(%(uris)s::text[]) ORDER BY recorded_at, id;

-- name: records_by_digest
SELECT * FROM lineage_record WHERE sha256 BETWEEN %(low)s AND %(high)s ORDER BY recorded_at, id;

-- name: records_by_name
SELECT * FROM lineage_record WHERE id = ANY(ARRAY(
    SELECT id FROM scene_version WHERE name = %(name)s
    UNION SELECT id FROM source WHERE uri LIKE ANY(%(endings)s::text[])
    UNION SELECT id FROM dataset WHERE label = %(name)s OR uri LIKE ANY(%(endings)s::text[])
    UNION SELECT coalesce(source_id, dataset_id) FROM dataset_version
    WHERE %(name)s IN (asset, 'asset:' || asset)
)) ORDER BY recorded_at, id;

-- name: successors
SELECT id FROM lineage_record WHERE supersedes = %(id)s;

-- name: standing_datasets
SELECT DISTINCT id FROM holding WHERE kind = 'dataset' AND upper_inf(held);

-- name: edges_up
-- OFFSET 0 keeps each hop an index lookup, where the planner would join whole tables.
WITH RECURSIVE found AS (
    SELECT * FROM lineage_edge WHERE product = ANY(%(ids)s::uuid[])
    UNION
    SELECT edge.*
    FROM found, LATERAL (SELECT * FROM lineage_edge WHERE product = found.input OFFSET 0) AS edge
)
SELECT product, input, role FROM found ORDER BY product, number;

-- name: edges_down
WITH RECURSIVE found AS (
    SELECT * FROM lineage_edge WHERE input = ANY(%(ids)s::uuid[]) AND role = ANY(%(roles)s)
    UNION
    SELECT edge.*
    FROM found, LATERAL (
        SELECT * FROM lineage_edge WHERE input = found.product AND role = ANY(%(roles)s) OFFSET 0
    ) AS edge
)
SELECT product, input, role FROM found ORDER BY product, number;

-- name: same_content
SELECT * FROM lineage_record WHERE sha256 = ANY(%(digests)s::bytea[]) ORDER BY recorded_at, uri;

-- name: search_records
-- The planner drops each condition whose parameter is null.
SELECT * FROM lineage_record AS record
WHERE kind = ANY(%(kinds)s)
    AND (%(box)s::geometry IS NULL OR ST_Intersects(extent, %(box)s::geometry))
    AND (%(circle)s::geometry IS NULL OR ST_Intersects(extent, %(circle)s::geometry))
    AND (%(valid_from)s::timestamptz IS NULL OR valid_at >= %(valid_from)s)
    AND (%(valid_to)s::timestamptz IS NULL OR valid_at <= %(valid_to)s)
    AND (%(since)s::timestamptz IS NULL OR recorded_at >= %(since)s)
    AND (%(until)s::timestamptz IS NULL OR recorded_at <= %(until)s)
    AND (%(parameters)s::jsonb[] IS NULL OR parameters @> ANY(%(parameters)s::jsonb[]))
    AND (%(as_of)s::timestamptz IS NULL OR EXISTS (
        SELECT FROM holding WHERE id = record.id AND held @> %(as_of)s::timestamptz
    ))
ORDER BY recorded_at DESC, uri, id LIMIT %(limit)s;
