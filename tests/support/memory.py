"""Run a job in a worker whose memory the kernel limits."""

import psutil


def with_little_memory(megabytes, job, *arguments, **options):
    worker = psutil.Process()
    limit = worker.memory_info().data + (megabytes << 20)
    worker.rlimit(psutil.RLIMIT_DATA, (limit, psutil.RLIM_INFINITY))
    return job(*arguments, **options)
