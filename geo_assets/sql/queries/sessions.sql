-- name: server_pid
SELECT pg_backend_pid();

-- name: configure_dagster_session
-- The event log is a display, so it need not wait for the disk.
SELECT set_config('search_path', 'dagster', false), set_config('synchronous_commit', 'off', false);
