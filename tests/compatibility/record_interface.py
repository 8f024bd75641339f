"""Write v1/interface.json with the code of commit e6531c7. docs/contributing.md has the command."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compatibility import declarations, outputs
from tests.compatibility.stored_project import V1, opened
from tests.support.postgis import Server


def main():
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    interface = {
        describe.__name__: describe()
        for describe in (
            declarations.python_api,
            declarations.commands,
            declarations.required_arguments,
        )
    }
    with TemporaryDirectory() as scratch, Server.running(Path(scratch)) as server:
        with opened(server, Path(scratch, "dagster_names")):
            interface["dagster_names"] = declarations.dagster_names()
        for describe in (
            outputs.json_of_questions,
            outputs.json_of_maintenance,
            outputs.json_of_builds,
            outputs.result_attributes,
            outputs.routes,
        ):
            with opened(server, Path(scratch, describe.__name__)) as project:
                interface[describe.__name__] = describe(project)
        interface["json_of_embedded_database"] = outputs.json_of_embedded_database(Path(scratch))
    (V1 / "interface.json").write_text(json.dumps(interface, indent=1) + "\n")


if __name__ == "__main__":
    main()
