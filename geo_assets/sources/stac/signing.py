"""Load and call the function that a layer's `sign` setting names."""

import hashlib
import re
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from geo_assets.core.errors import SourceError
from geo_assets.core.locations import is_remote, redacted, shown
from geo_assets.project import Layer

_ASSIGNMENT = re.compile(r"(?<=\w=)[^\s'\"]+")
"""Matches the value in `name=value`, which may be a token."""
_lock = threading.Lock()
"""Serialises calls of a user's function, which often caches a token and may not be thread-safe."""


def signer_of(layer: Layer) -> Callable[[str], str]:
    """Return a function that signs a remote location, and returns a local path unchanged.

    The returned function raises SourceError if the user's function fails or returns no URL.

    Raises:
        SourceError: If the function that the layer names cannot be loaded.
    """
    if not (name := layer.settings.sign):
        return lambda location: location

    def failure(problem: str) -> SourceError:
        return SourceError(
            f"The signing function {name} {problem}. Nothing was withdrawn.\n"
            f"Correct or install it, or correct sign under [layers.{layer.name}]."
        )

    module_name, _, attribute = name.partition(":")
    with _lock:
        function, error = _attempt(lambda: getattr(_load(module_name, layer.folder), attribute))
    if not callable(function):
        raise failure(f"cannot be loaded: {error or 'it is not a function'}")

    def sign(location: str) -> str:
        if not is_remote(location):
            return location
        with _lock:
            signed, error = _attempt(lambda: function(location))
        if error:
            raise failure(f"failed for {shown(location)}: {error}")
        if not isinstance(signed, str) or not is_remote(signed):
            raise failure(f"did not return a URL for {shown(location)}")
        return signed

    return sign


def _attempt(call: Callable[[], object]) -> tuple[object, str | None]:
    """Call a function. Return (result, None), or (None, a description of its exception).

    The description has no URL query or token. The exception itself is dropped, because Dagster
    would record it, secrets included, as the context of the SourceError.
    """
    try:
        return call(), None
    except (Exception, SystemExit) as error:
        text = _ASSIGNMENT.sub("…", redacted(str(error)[:2000].partition("\n")[0]))
        return None, f"{type(error).__name__}: {text[:200]}".rstrip(".: ")


def _load(module_name: str, folder: Path) -> ModuleType:
    """Load the module from beside the project file, or else import the installed one."""
    stem = module_name.replace(".", "/")
    path = next(filter(Path.is_file, (folder / f"{stem}.py", folder / stem / "__init__.py")), None)
    if path is None:
        return import_module(module_name)
    # The module's name holds a digest of the file. So the module, with any token that it caches,
    # is reused until the file is edited.
    source = path.read_bytes()
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if path.name == "__init__.py":
            module.__path__, module.__package__ = [str(path.parent)], name
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
