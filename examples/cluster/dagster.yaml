# Dagster's settings for runs on Celery workers. Every machine has this file in its DAGSTER_HOME.

storage:
  custom:
    module: geo_assets.operations.workspace
    class: ProjectStorage

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker: {env: REDIS_URL}
    backend: {env: REDIS_URL}

compute_logs:
  module: dagster_aws.s3.compute_log_manager
  class: S3ComputeLogManager
  config:
    bucket: {env: LOG_BUCKET}
    prefix: dagster-logs
    skip_empty_files: true

concurrency:
  runs:
    max_concurrent_runs: 2  # The number of workers.

run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  max_runtime_seconds: 43200

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30

telemetry:
  enabled: false

nux:
  enabled: false
