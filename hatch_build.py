"""Compile the C library with the `ziglang` package, so that a machine needs no compiler."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FOLDER = Path("geo_assets/core/native")
_OPTIONS = [
    *("-O3", "-mcpu=baseline", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"),
    *("-fPIC", "-shared", "-s", "-fno-stack-protector"),
    # The few calls into the C library are resolved in the process that loads this one.
    *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ("-nostdlib",)),
]


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library, sources = _FOLDER / "libnative.so", sorted(Path(self.root, _FOLDER).glob("*.c"))
        with TemporaryDirectory() as cache:
            subprocess.run(
                [sys.executable, "-m", "ziglang", "cc", *_OPTIONS, "-o", library, *sources],
                cwd=self.root,
                env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
                check=True,
            )
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["artifacts"].append(f"/{library}")
