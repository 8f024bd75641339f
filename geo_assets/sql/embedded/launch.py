"""Runs one of PostgreSQL's programs on the cluster in the working folder.

Changing accounts takes a full fork, whose child may not survive in a process with gRPC's threads,
such as Dagster's code server. So it is done from here.
"""

import subprocess
import sys
from pathlib import Path

from geo_assets.sql.embedded.programs import launch_options

if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], **launch_options(Path.cwd())))
