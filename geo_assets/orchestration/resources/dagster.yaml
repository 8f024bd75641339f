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
    # Each run renders on every core. A second keeps one long build from holding up the rest.
    max_concurrent_runs: 2

run_monitoring:
  enabled: true
  start_timeout_seconds: 300
  # For a run that hangs. A later one resumes from its checkpoints.
  max_runtime_seconds: 43200

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
