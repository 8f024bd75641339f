-- Queries of a user's own database, which is the source of a vector layer.

-- name: configure_source_session
-- These settings fix the text of a row, and so its digest.
SELECT set_config('timezone', 'UTC', true) AS timezone,
    set_config('datestyle', 'ISO, YMD', true) AS dates,
    set_config('intervalstyle', 'iso_8601', true) AS intervals,
    set_config('extra_float_digits', '1', true) AS digits,
    set_config('bytea_output', 'hex', true) AS bytes,
    set_config('cursor_tuple_fraction', '1', true) AS cursors,
    set_config('lock_timeout', '30s', true) AS locks;

-- name: export_snapshot
SELECT pg_export_snapshot() AS name;

-- name: find_relation
-- Return the quoted name of a table or a view. It may be given exactly, or as SQL would take it.
SELECT pg_class.oid::regclass::text AS name
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'v', 'm', 'f', 'p') AND (
    nspname || '.' || relname = ANY(%(names)s)
    OR (relname = ANY(%(names)s) AND pg_table_is_visible(pg_class.oid))
)
ORDER BY %(exact)s IN (relname::text, nspname || '.' || relname) DESC LIMIT 1;

-- name: names_of_types
SELECT oid, typname AS name, typcategory AS category FROM pg_type WHERE oid = ANY(%(oids)s::oid[]);

-- name: source_crs
SELECT coalesce(auth_name || ':' || auth_srid, srtext) AS code, srtext
FROM spatial_ref_sys WHERE srid = %(srid)s;

-- name: activity_of_relations
-- Return what changes when the rows of these relations do. A standby counts no changes, so it gives
-- its position in the log. Where neither helps, the result changes every hour.
SELECT now() AS now, concat_ws(
    ' ',
    pg_last_wal_replay_lsn(),
    string_agg(
        concat_ws(' ', pg_class.oid, relfilenode, n_tup_ins, n_tup_upd, n_tup_del), ' '
        ORDER BY pg_class.oid
    ),
    CASE WHEN %(is_opaque)s OR bool_or(relkind = 'f') OR NOT current_setting('track_counts')::boolean
        THEN date_trunc('hour', now())
    END
) AS text
FROM unnest(%(schemas)s::text[], %(names)s::text[]) AS wanted (schema, name)
JOIN pg_namespace ON nspname = schema
JOIN pg_class ON (relnamespace, relname) = (pg_namespace.oid, name)
LEFT JOIN pg_stat_all_tables ON relid = pg_class.oid;

-- name: spatial_tables
-- Return each readable table or view that has geometries, with its primary key if that is one column.
SELECT DISTINCT ON (nspname, relname) nspname AS schema, relname AS name, attname AS geometry,
    count(*) OVER (PARTITION BY pg_class.oid) AS geometries,
    (
        SELECT key.attname FROM pg_index
        JOIN pg_attribute AS key ON (key.attrelid, key.attnum) = (indrelid, indkey[0])
        WHERE indrelid = pg_class.oid AND indisprimary AND indnkeyatts = 1
    ) AS key
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_attribute ON attrelid = pg_class.oid AND NOT attisdropped
JOIN pg_type ON pg_type.oid = atttypid
WHERE typname IN ('geometry', 'geography') AND relkind IN ('r', 'v', 'm', 'f', 'p')
    AND NOT relispartition AND nspname <> 'geo_assets' AND has_table_privilege(pg_class.oid, 'SELECT')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
ORDER BY nspname, relname, attnum;
