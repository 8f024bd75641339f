"""`geo-assets ui`, left to itself."""

import socket

import pytest

from tests.support.dagster_ui import dagster_ui
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.services import eventually
from tests.support.site import LAYER, Site, command

FAR = 20 * 256
QUICK = {"poll": "2s", "settle": "1s"}


def is_current(site, layer=LAYER):
    return site.status(layer).behind is None


@pytest.mark.long
def test_files_dropped_in_a_folder_and_a_bucket_become_tiles(tmp_path, new_bucket, server):
    site, bucket = Site(tmp_path / "site"), new_bucket()  # On the embedded database.
    site.configure(**QUICK)
    site.other_layers["cloud"] = {**site.settings, "source": bucket.uri("in"), "publish": ["cloud"]}
    site.configure_project(s3={"endpoint_url": bucket.endpoint})
    with dagster_ui(site.folder) as ui:
        assert [state["status"] for state in ui.sensors().values()] == ["RUNNING"] * 6
        bucket.put("in/a.tif", site.deliver("a.tif", texture(1), 200, 20, mtime=1e9).read_bytes())
        eventually(lambda: is_current(site) and is_current(site, "cloud"), pause=1)
        passed = {"complete": "SUCCEEDED", "fresh": "SUCCEEDED", "verified": None}
        eventually(lambda: ui.checks(LAYER) == passed)
        assert ui.runs(None, "FAILURE") == []

    assert site.status().watermark.timestamp() == 1e9
    uploaded = bucket.head("in/a.tif")["LastModified"]
    assert site.status("cloud").watermark.replace(microsecond=0) == uploaded
    clean = site.clean_build(server)
    assert site.published() == clean
    site.target = site.folder / "cloud"
    assert site.published() == clean


@pytest.mark.long
def test_the_watermark_waits_for_a_failing_block_and_advances_after_the_repair(site, server):
    site.configure(**QUICK)
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.build()
    released = site.published()
    site.deliver("a.tif", flat(GREEN), 20, 20, mtime=1.1e9)
    short = site.deliver("b.tif", texture(1, 200, 200), FAR, 20)
    short.write_bytes(short.read_bytes()[:50_000])
    with dagster_ui(site.folder) as ui:
        eventually(lambda: len(ui.runs(f"{LAYER}_render", "FAILURE")) >= 2, pause=1)
        assert site.ledger()[tile_at()].revision == 2
        assert (site.status().watermark.timestamp(), site.published()) == (1e9, released)

        site.deliver("b.tif", texture(1, 200, 200), FAR, 20, mtime=1.2e9)
        eventually(lambda: is_current(site), pause=1)
    assert site.status().watermark.timestamp() == 1.2e9
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_backfill_through_graphql_equals_a_clean_build(site, server):
    site.configure(**QUICK, block_zoom=7)
    with dagster_ui(site.folder) as ui:
        ui.stop_sensor_for_good(f"{LAYER}_blocks", ticking=f"{LAYER}_source")
        site.configure(settle="1h")
        for number in range(34):  # More blocks than one run takes.
            site.deliver(
                f"{number}.tif", flat(BLUE), 2048 * (number % 6) + 9, 2048 * (number // 6) + 9
            )
        site.configure(settle="0s")
        eventually(lambda: ui.runs(f"{LAYER}_build", "SUCCESS"), pause=1)

        launched = ui.ask(
            "mutation($what: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $what)"
            " {... on LaunchBackfillSuccess {backfillId} ... on PythonError {message}}}",
            what={
                "assetSelection": [{"path": [LAYER, p]} for p in ("tiles", "overviews", "release")],
                "allPartitions": True,
            },
        )["launchPartitionBackfill"]

        def outcome():
            status = ui.ask(
                "query($id: String!) {partitionBackfillOrError(backfillId: $id) "
                "{... on PartitionBackfill {status}}}",
                id=launched["backfillId"],
            )["partitionBackfillOrError"]["status"]
            return status != "REQUESTED" and status

        assert eventually(outcome, pause=1) == "COMPLETED_SUCCESS"
        assert ui.runs(f"{LAYER}_render") == []
    assert is_current(site)
    assert site.published() == site.clean_build(server)


def test_a_port_that_is_taken_is_a_message(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command(site.folder, "ui", "--port", taken.getsockname()[1], status=1)
    assert "Choose another --port" in done.stderr
