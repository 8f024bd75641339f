import time
from concurrent.futures import BrokenExecutor
from importlib import import_module

import pytest

from geo_assets.engine.workers import Workers
from tests.support.services import eventually


def test_a_worker_with_keys_makes_no_session_for_gdal_and_can_still_use_boto3():
    def probe():
        session = import_module("rasterio").Env().session
        return type(session).__name__, import_module("boto3").Session().get_credentials().method

    assert Workers(2).submit(probe).result() == ("DummySession", "env")


def test_stopping_is_quiet_though_waiting_jobs_were_cancelled(capfd, caplog):
    workers = Workers(2)
    first, *_, last = (workers.submit(time.sleep, 600) for _ in range(200))
    eventually(first.running)
    assert last.cancel()
    workers.stop()
    with pytest.raises(BrokenExecutor):
        first.result(60)
    assert (capfd.readouterr().err, caplog.text) == ("", "")
    assert workers.submit(abs, -1).result() == 1
