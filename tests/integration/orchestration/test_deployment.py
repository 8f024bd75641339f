"""The options with which projects fit into a user's own Definitions."""

import pickle

import dagster as dg
import pytest
from dagster._core.remote_representation.external_data import RepositorySnap
from dagster_aws.s3 import S3Resource

import geo_assets
from geo_assets import GeoAssetsError, define_project, project_definitions
from tests.support.scenes import BLUE, RED, flat, tile_at
from tests.support.site import LAYER, Site


def test_every_name_has_the_prefix_and_every_asset_describes_itself(tmp_path):
    settings = {"source": "https://u:SECRET@host/a.json?sig=SECRET", "zoom": [3, 9]}
    project = define_project({"my-map": {**settings, "publish": "s3://b/t"}}, folder=tmp_path)
    options = {"owners": ["team:maps"], "run_tags": {"team": "maps"}, "sensors_running": False}
    defs = project_definitions(project, key_prefix="geo/base", **options)
    repository, specs = defs.get_repository_def(), defs.resolve_all_asset_specs()

    assert {tuple(spec.key.path[:3]) for spec in specs} == {("geo", "base", "my-map")}
    assert len({spec.description for spec in specs}) == len(specs) == 5
    for spec in specs:
        assert (list(spec.owners), spec.group_name) == (["team:maps"], "geo_base_my_map")
        assert spec.kinds
        assert spec.code_version
        assert {"source", "grid", "zooms", "targets"} <= spec.metadata.keys()
    automation = [*repository.sensor_defs, *repository.schedule_defs]
    assert {item.default_status.value for item in automation} == {"STOPPED"}
    assert all(item.name.startswith("geo_base_my_map_") for item in [*automation, *defs.jobs])
    assert all(key.startswith("geo_base_") for key in defs.resources)
    assert defs.resolve_job_def("geo_base_my_map_build").run_tags == {"team": "maps"}
    assert "SECRET" not in dg.serialize_value(RepositorySnap.from_def(repository))


def test_a_prefix_that_dagster_would_refuse_is_named(tmp_path):
    with pytest.raises(GeoAssetsError, match="'my maps' cannot be part of a prefix"):
        project_definitions(define_project({}, folder=tmp_path), key_prefix="my maps")
    with pytest.raises(GeoAssetsError, match="'2024' starts with a digit"):
        project_definitions(define_project({}, folder=tmp_path), key_prefix="2024")


def test_a_run_that_cannot_start_its_resources_ends_with_the_cause(tmp_path):
    layers = {LAYER: {"source": "scenes"}}
    project = define_project(layers, database=dg.EnvVar("NO_SUCH_VARIABLE"), folder=tmp_path)
    job, instance = (
        project_definitions(project).resolve_job_def("map_build"),
        dg.DagsterInstance.ephemeral(),
    )
    result = job.execute_in_process(instance=instance, raise_on_error=False)
    assert "NO_SUCH_VARIABLE" in instance.all_logs(result.run_id)[-1].message


def test_a_schedule_replaces_the_source_sensor_and_builds_the_layer(site):
    site.configure(schedule="0 6 * * mon", reconcile="30 1 1 * *", settle="0s")
    site.deliver("a.tif", flat(RED), 20, 20)
    defs = project_definitions(site.project)
    assert [sensor.name for sensor in defs.sensors] == ["map_blocks", "map_watermark"]
    crons = {schedule.name: schedule.cron_schedule for schedule in defs.schedules}
    assert crons == {"map_nightly": "30 1 1 * *", "map_schedule": "0 6 * * mon"}
    schedule = defs.resolve_schedule_def("map_schedule")
    (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    defs.resolve_job_def(schedule.job_name).execute_in_process(
        request.run_config, tags=request.tags
    )
    assert site.status().release == 1


@pytest.mark.long
def test_two_projects_and_a_users_own_postgis_share_one_definitions(site, server, tmp_path):
    seen = {}

    @dg.asset(ins={"tiles": dg.AssetIn(["other", LAYER, "overviews"])})
    def mine(tiles: geo_assets.TileSet, postgis: dg.ResourceParam[str]) -> None:
        seen[postgis] = len(list(tiles))

    with server.database() as url, dg.DagsterInstance.ephemeral() as instance:
        other = Site(tmp_path / "other", url)
        site.deliver("a.tif", flat(RED), 20, 20)
        other.deliver("a.tif", flat(BLUE), 20, 20)
        defs = dg.Definitions.merge(
            project_definitions(site.project, resource_prefix="first"),
            project_definitions(other.project, key_prefix="other"),
            dg.Definitions([mine], resources={"postgis": "my own"}),
        )
        dg.Definitions.validate_loadable(defs)
        for job in ("map_build", "other_map_build"):
            defs.resolve_job_def(job).execute_in_process(instance=instance)
        dg.materialize(defs.assets, selection=[mine], resources=defs.resources, instance=instance)
        colours = [tuple(each.picture(tile_at())[50, 50, :3]) for each in (site, other)]
    assert (colours, seen) == ([RED, BLUE], {"my own": 2})


@pytest.mark.long
def test_variables_are_read_when_a_run_starts_and_never_shown(site, bucket, monkeypatch):
    site.deliver("a.tif", flat(RED), 20, 20)
    project = define_project(
        {LAYER: site.settings},
        database=dg.EnvVar("MAPS_DATABASE"),
        store=dg.EnvVar("MAPS_STORE"),
        s3=S3Resource(endpoint_url=dg.EnvVar("MAPS_ENDPOINT")),
        folder=site.folder,
    )
    defs = project_definitions(project)
    job = defs.resolve_job_def("map_build")
    values = {"MAPS_STORE": bucket.uri("store"), "MAPS_ENDPOINT": bucket.endpoint}
    for name, value in {**values, "MAPS_DATABASE": f"{site.url}&password=SECRET"}.items():
        with pytest.raises(GeoAssetsError, match=f"variable {name} is not set"):
            geo_assets.status(project)
        monkeypatch.setenv(name, value)

    with dg.DagsterInstance.ephemeral() as instance:
        run_id = job.execute_in_process(instance=instance).run_id
        shown = [instance.all_logs(run_id), instance.get_runs(), job.get_job_snapshot(), project]
    assert "SECRET" not in repr(shown)
    assert bucket.keys("store/journal")
    assert geo_assets.status(pickle.loads(pickle.dumps(project)))[LAYER].release == 1
