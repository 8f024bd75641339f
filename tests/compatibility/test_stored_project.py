"""A project that version 1 stored opens whole. make_project.py describes its history."""

import hashlib
import shutil
from dataclasses import replace

import dagster as dg
import numpy as np
import pytest
import requests
from PIL import Image

from tests.compatibility.make_project import deliver, deliver_parcels
from tests.compatibility.stored_project import LAYERS, opened, recorded, run
from tests.compatibility.user_assets import materialize
from tests.support.scenes import BLUE, GREEN, flat, tile_at
from tests.support.serving import serving

ANSWERS = recorded("answers.json")
SERVED = {"ortho": 2, "parcels": 3, "reflectance": 1, "green": 1}


def without_new_keys(today, released):
    """Return today's JSON without the keys that the released document lacks."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {
            key: without_new_keys(today[key], released[key]) for key in released if key in today
        }
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [without_new_keys(*pair) for pair in zip(today, released, strict=True)]
    return today


def assert_answers_as_version_1():
    for question, answer in ANSWERS["commands"].items():
        assert without_new_keys(run(*question.split()), answer) == answer, question


def assert_intact():
    assert run("verify", "--deep")["findings"] == []
    assert run("audit", "--head", ANSWERS["audit"]["head"])["intact"]


def digests(project, layer):
    return {name: hashlib.sha256(data).hexdigest() for name, data in project.tiles(layer).items()}


def served_releases():
    return {layer: state["release"] for layer, state in run("status")["layers"].items()}


def colour(project, layer, left, top):
    """Return a published pixel of the first tile at the top zoom."""
    with Image.open(project.folder / f"tiles/{layer}/{tile_at()}.png") as picture:
        return picture.convert("RGB").getpixel((left, top))


def test_it_verifies_and_audits(stored):
    assert_intact()
    assert served_releases() == SERVED
    assert run("status")["layers"]["ortho"]["held"]


def test_it_gives_the_answers_that_version_1_gave(stored):
    assert_answers_as_version_1()


def test_it_rolls_back_and_resumes(stored):
    assert colour(stored, "ortho", 240, 140) == BLUE
    run("rollback", "ortho", "--to", 1)
    assert colour(stored, "ortho", 240, 140) == GREEN
    resumed = run("rollback", "ortho", "--resume")
    assert (resumed["release"], resumed["held"]) == (3, False)
    assert stored.tiles("ortho").keys() - ANSWERS["tiles"]["ortho"].keys() == {
        f"{tile_at(2, 0)}.png",
        f"{tile_at(2, 0, zoom=9)}.png",
    }
    run("rollback", "ortho", "--to", 2)
    assert digests(stored, "ortho") == ANSWERS["tiles"]["ortho"]

    run("rollback", "parcels", "--to", 1)
    assert {name.partition("/")[0] for name in stored.tiles("parcels")} == {"7", "8", "9"}
    run("rollback", "parcels", "--resume")
    assert digests(stored, "parcels") == ANSWERS["tiles"]["parcels"]
    assert_intact()


def test_it_is_recovered_from_the_store_alone(server, tmp_path):
    with opened(server, tmp_path, with_database=False) as project:
        for folder in ("tiles", "scenes", "raw", "stac"):
            shutil.rmtree(project.folder / folder)
        run("recover")
        assert {layer: digests(project, layer) for layer in LAYERS} == ANSWERS["tiles"]
        assert_answers_as_version_1()
        assert_intact()


def test_dagster_shows_its_runs_and_skips_the_unchanged_dataset(stored):
    """The instance is opened by the stored dagster.yaml, which names ProjectStorage."""
    assert (
        "geo_assets.operations.workspace"
        in (stored.folder / ".geo-assets/dagster/dagster.yaml").read_text()
    )
    with dg.DagsterInstance.get() as instance:
        runs = {dagster_run.run_id: dagster_run.status.value for dagster_run in instance.get_runs()}
        assert runs == ANSWERS["runs"]
        assert instance.get_materialized_partitions(dg.AssetKey("greenness")) == {"east", "west"}
        release = instance.get_latest_materialization_event(dg.AssetKey(["parcels", "release"]))
        assert release.asset_materialization.metadata["release"].value == 3
    assert materialize("west")["skipped"]


def test_its_releases_are_served_until_the_next_build(stored):
    for plan in run("plan")["layers"].values():
        assert plan["added"] == plan["withdrawn"] == []
        assert plan["settings"] == ["renderer"]
    assert served_releases() == SERVED
    with serving(stored.folder) as base:
        for layer, tiles in ANSWERS["tiles"].items():
            for name, digest in tiles.items():
                response = requests.get(f"{base}/{layer}/{name}", timeout=60)
                assert hashlib.sha256(response.content).hexdigest() == digest, name


@pytest.mark.long
def test_it_builds_on_to_the_tiles_of_a_clean_build(stored, server, tmp_path):
    def correct_sources():
        deliver("scenes/a.tif", flat((250, 250, 0), 200), 20, 20)
        deliver("raw/west.tif", flat((10, 40, 30)), 20, 20)
        deliver_parcels("Bo")

    correct_sources()
    materialize("west")
    run("build", "--workers", 1)
    assert digests(stored, "ortho") == ANSWERS["tiles"]["ortho"]  # The hold outlasts the upgrade.
    run("rollback", "ortho", "--resume")
    assert colour(stored, "ortho", 100, 50) == (250, 250, 0)
    assert colour(stored, "green", 50, 50) == (40, 40, 40)
    # The stretch is from 1000 to 4000 in stored numbers, whatever scale the STAC item declares.
    stretched = (np.array([1600, 2200, 3400]) - 1000) / 3000 * 255
    assert colour(stored, "reflectance", 50, 50) == pytest.approx(tuple(stretched), abs=1)
    assert_intact()

    with opened(server, tmp_path / "clean", with_database=False) as clean:
        shutil.rmtree(clean.folder / "tiles")
        shutil.rmtree(clean.folder / ".geo-assets/store")
        correct_sources()
        materialize("west")
        materialize("east")
        run("build", "--workers", 1)
    for layer in LAYERS:
        assert digests(stored, layer) == digests(clean, layer), layer

    # The store now holds the records of both versions.
    stored_tiles = {layer: digests(stored, layer) for layer in LAYERS}
    shutil.rmtree(stored.folder / "tiles")
    with server.database(template="template0") as url, replace(stored, url=url).current():
        run("recover")
        assert_intact()
    assert {layer: digests(stored, layer) for layer in LAYERS} == stored_tiles
