-- name: server_pid
SELECT pg_backend_pid();

-- name: configure_dagster_session
-- Dagster's event log is only for display, so its commits need not wait for the disk.
SELECT set_config('search_path', 'dagster', false), set_config('synchronous_commit', 'off', false);
