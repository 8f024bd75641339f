"""Tell a dead Dagster run from a quiet one.

A run that has died keeps its status and its place in the run queue. Silence proves nothing, because
a healthy run may wait between its steps for any length of time. So a run counts as dead only if it
lacks a database lock that it must be holding, or if its process is known to be gone.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg
import psutil

from geo_assets.orchestration.dagster_internals.instance import launches_runs_locally
from geo_assets.orchestration.dagster_internals.runs import (
    RunProcess,
    executing_steps,
    last_event_time,
    run_process,
    was_submitted,
)
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.database import Database
from geo_assets.sql.keeper import keeping_session
from geo_assets.sql.locks import is_held, run_lock, share_until_closed

COMMAND_TAG = "geo-assets/build"
"""The tag of a run that a command executes. The command holds the lock for the run's whole life."""
DATABASE_TAG = "geo-assets/database"
"""The tag that tells which project's command made a run, if projects share a Dagster instance."""
HOST_TAG = "geo-assets/host"
"""A run tag that names the machine on which the run's own process is."""

_GRACE_SECONDS = 20
"""How long a run may lack its lock and log nothing. A live run does so as it starts and ends."""
_SPAWN_SECONDS = 40
"""How long the default launcher may take to start a run's process."""
_REMOTE_START_SECONDS = 600
"""How long a run of the layer's jobs may wait for another launcher to start it."""
_CLOCK_ERROR_SECONDS = 60
"""How far a process's start time may be wrong, because it is computed from the time of booting."""

_Status = dg.DagsterRunStatus


@contextmanager
def proving_alive(context: dg.InitResourceContext, database: Database) -> Iterator[None]:
    """Hold the run's lock. If the run's process is another one on this machine, record that."""
    instance, run = context.instance, context.run
    if instance is None or run is None or COMMAND_TAG in run.tags:
        yield
        return
    lock = run_lock(run.run_id)
    with keeping_session(database, lambda connection: share_until_closed(connection, lock)):
        process, here = run_process(instance, run.run_id), psutil.Process()
        if process and process.pid in (member.pid for member in (here, *here.parents())):
            instance.add_run_tags(run.run_id, {HOST_TAG: socket.gethostname()})
        yield


@dataclass(frozen=True, slots=True)
class Liveness:
    """Judges the unfinished runs of one layer."""

    instance: dg.DagsterInstance
    connection: Connection
    handle: LayerHandle

    def silence(self, record: dg.RunRecord) -> float:
        """Return for how many seconds a run has shown no sign of life. Being queued is one."""
        run = record.dagster_run
        if run.status == _Status.QUEUED or is_held(self.connection, run_lock(run.run_id)):
            return 0
        last_event = last_event_time(self.instance, run.run_id)
        return time.time() - (last_event or record.update_timestamp.timestamp())

    def has_died(self, record: dg.RunRecord) -> bool:
        """Return whether there is evidence that a run is dead."""
        run, silence = record.dagster_run, self.silence(record)
        if silence < _GRACE_SECONDS or (run.status == _Status.NOT_STARTED and was_submitted(run)):
            return False
        if self._must_hold_lock(run):
            return True
        if not self._is_on_this_machine(run):
            return bool(self.handle.job_of(run)) and silence >= _REMOTE_START_SECONDS
        process = run_process(self.instance, run.run_id)
        return not _exists(process) if process else silence >= _SPAWN_SECONDS

    def _must_hold_lock(self, run: dg.DagsterRun) -> bool:
        has_started = run.status in (_Status.STARTED, _Status.CANCELING)
        # The layer's own jobs execute in one process, which holds the lock from step to step.
        if COMMAND_TAG in run.tags or (has_started and self.handle.job_of(run)):
            return True
        our_steps = map(self.handle.op_name, self.handle.specs)
        return not executing_steps(self.instance, run.run_id).isdisjoint(our_steps)

    def _is_on_this_machine(self, run: dg.DagsterRun) -> bool:
        if was_submitted(run):
            return launches_runs_locally(self.instance)
        if host := run.tags.get(HOST_TAG):
            return host == socket.gethostname()
        # Until its first step says where it is, a run can only be placed on a lone machine.
        is_local = fetch_one(self.connection, "is_local_server").local
        return is_local and launches_runs_locally(self.instance)


def _exists(process: RunProcess) -> bool:
    """Return whether the process is running, and its id has not been given to a later one."""
    try:
        found = psutil.Process(process.pid)
        is_same = found.create_time() <= process.seen_at + _CLOCK_ERROR_SECONDS
        return is_same and found.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
