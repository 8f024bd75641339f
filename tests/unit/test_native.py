"""The C library, compiled with sanitizers and run on random input."""

import shutil
import subprocess
from pathlib import Path

import pytest

from geo_assets.core import native
from tests.support.services import program


@pytest.mark.long
@pytest.mark.parametrize("fuzzer", ["fuzz_png.c", "fuzz_mvt.c"])
def test_the_c_code_survives_fuzzing_and_gives_the_same_bytes_without_avx2(tmp_path, fuzzer):
    compiler, outputs = shutil.which("gcc") or program("gcc"), set()
    sources = [Path(__file__).with_name(fuzzer), f"-I{Path(native.__file__).parent}"]
    options = ["-O2", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    for variant in ([], ["-DBASELINE_ONLY"]):
        subprocess.run(
            [compiler, *options, *variant, *sources, "-o", tmp_path / "fuzz"], check=True
        )
        settings = {"ASAN_OPTIONS": "detect_leaks=0"}  # That check needs ptrace.
        outputs.add(subprocess.check_output([tmp_path / "fuzz", "3000"], env=settings))
    assert len(outputs) == 1
