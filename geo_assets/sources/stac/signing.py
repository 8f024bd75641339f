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
_lock = threading.Lock()
"""Users' functions often keep a token, and need not be safe to call from several threads."""


def signer_of(layer: Layer) -> Callable[[str], str]:
    """Return a function that signs a remote location, and leaves a path as it is.

    Raises:
        SourceError: If the layer's function cannot be loaded. The result raises it if a call fails.
    """
    if not (name := layer.settings.sign):
        return lambda location: location

    def failure(what: str) -> SourceError:
        return SourceError(
            f"The signing function {name} {what}. Nothing was withdrawn.\n"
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
    """Return the result, or a description of the exception without any query or token.

    The exception itself is dropped, because Dagster would record it as the context of ours.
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
    # The name follows the content, so the module keeps its tokens until the file is edited.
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
