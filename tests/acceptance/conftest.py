import pytest

from geo_assets.sql.embedded.cluster import Cluster


@pytest.fixture(autouse=True)
def stop_embedded_databases(tmp_path):
    yield
    for folder in tmp_path.glob("**/.geo-assets/postgres"):
        Cluster(folder).stop()
