"""`geo-assets ui`, with its real daemon, seen through its GraphQL API."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.support.services import eventually, free_port, is_listening, running
from tests.support.site import COMMAND


@dataclass
class Ui:
    url: str
    log: Path
    process: subprocess.Popen

    def ask(self, query, **variables):
        reply = requests.post(
            f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=120
        ).json()
        assert "errors" not in reply, reply
        return reply["data"]

    def runs(self, job=None, *statuses):
        found = self.ask("{runsOrError {... on Runs {results {runId jobName status}}}}")
        return [
            run
            for run in found["runsOrError"]["results"]
            if job in (None, run["jobName"]) and (not statuses or run["status"] in statuses)
        ]

    def sensors(self):
        """Each sensor's state, by its name."""
        found = self.ask(
            "{repositoriesOrError {... on RepositoryConnection {nodes "
            "{sensors {name sensorState {id status}}}}}}"
        )
        nodes = found["repositoriesOrError"]["nodes"]
        return {one["name"]: one["sensorState"] for node in nodes for one in node["sensors"]}

    def stop_sensor(self, name):
        mutation = "mutation($id: String) {stopSensor(id: $id) {__typename}}"
        self.ask(mutation, id=self.sensors()[name]["id"])

    def stop_sensor_for_good(self, name, ticking):
        """Stop a sensor, and try again if the daemon undoes that.

        At each tick Dagster's daemon reads a sensor's state and writes all of it back, so it can
        overwrite a stop that arrives in between. `ticking` names a sensor that stays on.
        """

        def ticks():
            return self.log.read_text().count(f"Checking for new runs for sensor: {ticking}")

        def stays_stopped():
            self.stop_sensor(name)
            before = ticks()
            eventually(lambda: ticks() >= before + 2)
            return self.sensors()[name]["status"] == "STOPPED"

        eventually(stays_stopped)

    def add_partition(self, partitions, key):
        added = self.ask(
            "mutation($name: String!, $key: String!) {addDynamicPartition("
            "partitionsDefName: $name, "
            'partitionKey: $key, repositorySelector: {repositoryName: "__repository__", '
            'repositoryLocationName: "geo_assets.definitions"}) {__typename}}',
            name=partitions,
            key=key,
        )
        assert added["addDynamicPartition"]["__typename"] == "AddDynamicPartitionSuccess"

    def checks(self, layer):
        found = self.ask(
            "query($key: AssetKeyInput!) {assetNodeOrError(assetKey: $key) {... on AssetNode "
            "{assetChecksOrError {... on AssetChecks "
            "{checks {name executionForLatestMaterialization {status}}}}}}}",
            key={"path": [layer, "release"]},
        )
        checks = found["assetNodeOrError"]["assetChecksOrError"]["checks"]
        return {
            one["name"]: (one["executionForLatestMaterialization"] or {}).get("status")
            for one in checks
        }


@contextmanager
def dagster_ui(folder, *arguments, status=0, **environment):
    port, log = free_port(), folder / "ui.log"
    command = [*COMMAND, "ui", "--port", port, *arguments]
    with running(command, log, cwd=folder, env={**os.environ, **environment}) as process:
        ui = Ui(f"http://127.0.0.1:{port}", log, process)

        def is_up():
            assert process.poll() is None, log.read_text()
            with suppress(requests.ConnectionError):
                return is_listening(port) and ui.sensors()

        eventually(is_up)
        try:
            yield ui
        finally:
            print(log.read_text()[-20_000:])
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == status
