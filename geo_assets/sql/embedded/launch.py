"""Run one of PostgreSQL's programs on the cluster in the working folder.

Changing to another account needs a full fork. That is unsafe in a process that has gRPC threads,
such as Dagster's code server, so this separate process does it.
"""

import subprocess
import sys
from pathlib import Path

from geo_assets.sql.embedded.programs import launch_options

if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], **launch_options(Path.cwd())))
