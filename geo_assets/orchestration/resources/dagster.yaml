# Dagster's settings for a geo-assets project on one machine.

storage:
  custom:
    module: geo_assets.operations.workspace
    class: ProjectStorage

telemetry:
  enabled: false

nux:
  enabled: false

concurrency:
  runs:
    # One run already uses every core. A second is allowed so that a long build does not block
    # all other work.
    max_concurrent_runs: 2

run_queue:
  dequeue_interval_seconds: 1

run_monitoring:
  enabled: true
  start_timeout_seconds: 300
  # This limit ends a run that hangs. The next run resumes from its checkpoints.
  max_runtime_seconds: 43200

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
