from importlib import import_module

from geo_assets.resources.workers import Workers


def test_a_worker_with_keys_makes_no_session_for_gdal_and_can_still_use_boto3():
    def probe():
        session = import_module("rasterio").Env().session
        return type(session).__name__, import_module("boto3").Session().get_credentials().method

    assert Workers(2).submit(probe).result() == ("DummySession", "env")
