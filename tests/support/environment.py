"""What tests and their processes run in. Imported before anything that reads it."""

import os

from geo_assets.gdal import import_without_boto3

KEY, SECRET = "TESTKEYID5XQ", "test-secret-7f3a9c1e"

for name in list(os.environ):
    if name.startswith(("AWS_", "DAGSTER_", "GEO_ASSETS_PROJECT", "GEO_ASSETS_DATABASE")):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every command compiles the package again.
os.environ.update(
    AWS_ACCESS_KEY_ID=KEY,
    AWS_SECRET_ACCESS_KEY=SECRET,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # A client that is given no endpoint reaches nothing.
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    DAGSTER_DISABLE_TELEMETRY="1",
    NO_PROXY=f"127.0.0.1,{os.environ.get('NO_PROXY', '')}",
    OPENBLAS_NUM_THREADS="1",  # Its threads spin while they wait for a busy core.
)
import_without_boto3()  # Unit tests render in this process, as a worker would.
