"""Keeps map tile layers in step with their sources.

The names that this module exports are the whole public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geo_assets.core.errors import GeoAssetsError as GeoAssetsError
    from geo_assets.lineage.models import Dataset as Dataset
    from geo_assets.lineage.models import Source as Source
    from geo_assets.operations.audit import audit as audit
    from geo_assets.operations.balance import balance as balance
    from geo_assets.operations.build import build as build
    from geo_assets.operations.decisions import approve as approve
    from geo_assets.operations.decisions import reject as reject
    from geo_assets.operations.decisions import rollback as rollback
    from geo_assets.operations.define import define_project as define_project
    from geo_assets.operations.derive import record_derivation as record_derivation
    from geo_assets.operations.export import changes as changes
    from geo_assets.operations.export import export as export
    from geo_assets.operations.gc import gc as gc
    from geo_assets.operations.plan import plan as plan
    from geo_assets.operations.provenance import explain as explain
    from geo_assets.operations.provenance import impact as impact
    from geo_assets.operations.recover import recover as recover
    from geo_assets.operations.releases import feature_history as feature_history
    from geo_assets.operations.releases import history as history
    from geo_assets.operations.status import status as status
    from geo_assets.operations.verify import verify as verify
    from geo_assets.orchestration.assets.specs import LayerAsset as LayerAsset
    from geo_assets.orchestration.component import ProjectComponent as ProjectComponent
    from geo_assets.orchestration.definitions import project_definitions as project_definitions
    from geo_assets.orchestration.io_managers.datasets.stored import StoredDataset as StoredDataset
    from geo_assets.orchestration.io_managers.datasets.values import Derivation as Derivation
    from geo_assets.orchestration.io_managers.datasets.values import Raster as Raster
    from geo_assets.orchestration.io_managers.tile_set import StoredTile as StoredTile
    from geo_assets.orchestration.io_managers.tile_set import TileSet as TileSet
    from geo_assets.project import load_project as load_project

# The module that defines each public name. A module is imported when its name is first used,
# because Dagster and GDAL take longer to import than a build with nothing to do takes to run.
_MODULES = {
    "Dataset": "lineage.models",
    "Derivation": "orchestration.io_managers.datasets.values",
    "GeoAssetsError": "core.errors",
    "LayerAsset": "orchestration.assets.specs",
    "ProjectComponent": "orchestration.component",
    "Raster": "orchestration.io_managers.datasets.values",
    "Source": "lineage.models",
    "StoredDataset": "orchestration.io_managers.datasets.stored",
    "StoredTile": "orchestration.io_managers.tile_set",
    "TileSet": "orchestration.io_managers.tile_set",
    "approve": "operations.decisions",
    "audit": "operations.audit",
    "balance": "operations.balance",
    "build": "operations.build",
    "changes": "operations.export",
    "define_project": "operations.define",
    "explain": "operations.provenance",
    "export": "operations.export",
    "feature_history": "operations.releases",
    "gc": "operations.gc",
    "history": "operations.releases",
    "impact": "operations.provenance",
    "load_project": "project",
    "plan": "operations.plan",
    "project_definitions": "orchestration.definitions",
    "record_derivation": "operations.derive",
    "recover": "operations.recover",
    "reject": "operations.decisions",
    "rollback": "operations.decisions",
    "status": "operations.status",
    "verify": "operations.verify",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    """List the lazy names too, because `dg` looks for components among them."""
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
