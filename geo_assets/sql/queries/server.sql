-- Queries about the PostgreSQL server itself: session settings, migrations and advisory locks.

-- name: configure_session
-- Apply the settings that every session needs. The isolation must be READ COMMITTED, because under
-- a stricter level two writers could append to the journal after the same record.
-- The keepalives make the server free the locks of a vanished client within a minute.
SELECT
    set_config('search_path', concat_ws(
        ', ',
        'geo_assets',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'postgis')
    ), false) AS search_path,
    set_config('default_transaction_isolation', 'read committed', false) AS isolation,
    set_config('timezone', 'UTC', false) AS timezone,
    set_config('jit', 'off', false) AS jit,
    set_config('tcp_keepalives_idle', '30', false) AS keepalives_idle,
    set_config('tcp_keepalives_interval', '10', false) AS keepalives_interval,
    set_config('tcp_keepalives_count', '3', false) AS keepalives_count;

-- name: describe_server
-- Return what a migration must know about the server, the database and PostGIS.
SELECT
    current_setting('server_version') AS version,
    quote_ident(current_database()) AS database,
    quote_ident(current_user) AS role,
    (SELECT extversion FROM pg_extension WHERE extname = 'postgis') AS postgis,
    (SELECT default_version FROM pg_available_extensions WHERE name = 'postgis')
        AS postgis_available,
    ARRAY(SELECT nspname::text FROM pg_namespace) AS schemas;

-- name: create_postgis
CREATE EXTENSION postgis SCHEMA public;

-- name: create_geo_assets_schema
CREATE SCHEMA geo_assets;

-- name: create_dagster_schema
CREATE SCHEMA dagster;

-- name: has_migrations
-- Test whether the table of applied migrations exists.
SELECT EXISTS (
    SELECT FROM pg_tables WHERE (schemaname, tablename) = ('geo_assets', 'schema_migration')
) AS present;

-- name: schema_version
SELECT coalesce(max(number), 0) AS number FROM geo_assets.schema_migration;

-- name: record_migration
INSERT INTO schema_migration (number) VALUES (%(number)s);

-- name: lock
-- Wait for an exclusive advisory lock, which the session holds until it unlocks or ends.
SELECT pg_advisory_lock(hashtextextended('geo_assets ' || %(name)s, 0));

-- name: unlock
SELECT pg_advisory_unlock(hashtextextended('geo_assets ' || %(name)s, 0));

-- name: lock_until_commit
SELECT pg_advisory_xact_lock(hashtextextended('geo_assets ' || %(name)s, 0));

-- name: share_lock
SELECT pg_advisory_lock_shared(hashtextextended('geo_assets ' || %(name)s, 0));

-- name: unshare_lock
SELECT pg_advisory_unlock_shared(hashtextextended('geo_assets ' || %(name)s, 0));

-- name: try_lock
-- Take an exclusive lock if it is free, without waiting.
SELECT pg_try_advisory_lock(hashtextextended('geo_assets ' || %(name)s, 0)) AS taken;

-- name: try_lock_briefly
-- Test whether a lock is free, by taking it and releasing it at once.
SELECT CASE WHEN pg_try_advisory_lock(key) THEN pg_advisory_unlock(key) ELSE false END AS taken
FROM hashtextextended('geo_assets ' || %(name)s, 0) AS key;

-- name: read_one_snapshot
-- Make every query of the current transaction see the database as of the same moment.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;

-- name: activity
-- Count the other clients, and all sessions so far. The second count reveals a client that
-- connected and left between two runs of this query.
SELECT
    (
        SELECT count(*) FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
    ) AS clients,
    (SELECT sum(sessions) FROM pg_stat_database) AS sessions;

-- name: read_only
SET default_transaction_read_only = on;

-- name: database_identity
-- Return a text that tells this project's database from any other, wherever it is moved.
SELECT extract(epoch FROM applied_at)::text AS identity FROM schema_migration WHERE number = 1;

-- name: is_local_server
-- Test whether this client is connected through a Unix socket or the loopback interface.
SELECT coalesce(inet_client_addr() <<= '127.0.0.0/8' OR inet_client_addr() = '::1', true) AS local;
