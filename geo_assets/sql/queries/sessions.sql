-- name: server_pid
SELECT pg_backend_pid();

-- name: configure_dagster_session
-- Dagster's event log is only for display, so its commits need not wait for the disk.
SELECT set_config('search_path', 'dagster', false), set_config('synchronous_commit', 'off', false);

-- name: plan_for_scans
-- A table that was just filled has no statistics, and a nested loop over it would take hours.
SELECT set_config('enable_nestloop', 'off', true) AS loops, set_config('work_mem', '64MB', true) AS memory,
    set_config('cursor_tuple_fraction', '1', true) AS fraction;

-- name: plan_as_usual
RESET enable_nestloop;
