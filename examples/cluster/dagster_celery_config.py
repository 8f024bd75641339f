"""The Celery workers' settings. dagster-celery finds this module by its name."""

import os

broker_url = result_backend = os.environ["REDIS_URL"]

# A run renders on every core, in processes that Celery's default pool would forbid it to start.
worker_pool = "solo"
worker_prefetch_multiplier = 1

worker_redirect_stdouts = False  # Dagster captures each run's output itself.
