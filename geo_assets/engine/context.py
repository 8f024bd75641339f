"""The services that a build uses, and the cache that its steps share."""

from dataclasses import dataclass, field

from geo_assets.core.formats import KindName
from geo_assets.core.keys import Recipe
from geo_assets.engine.kinds import load_kind
from geo_assets.engine.options import BuildTotals
from geo_assets.engine.protocols import LayerKind
from geo_assets.engine.workers import Workers
from geo_assets.ledger.revisions import Revision, find_head, load_head
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


class BuildCache:
    """Caches the newest revisions and the kinds of layer, whose scenes and features load slowly."""

    def __init__(self) -> None:
        self._heads: dict[str, Revision] = {}
        self._kinds: dict[KindName, LayerKind] = {}

    def kind(self, recipe: Recipe) -> LayerKind:
        """Return this build's instance of the recipe's kind of layer."""
        if recipe.kind not in self._kinds:
            self._kinds[recipe.kind] = load_kind(recipe.kind)
        return self._kinds[recipe.kind]

    def find_head(self, connection: Connection, layer_name: str) -> Revision | None:
        """Return the layer's newest revision, or None if it has none."""
        if head := find_head(connection, layer_name, self._heads.get(layer_name)):
            self._heads[layer_name] = head
        return head

    def load_head(self, connection: Connection, layer_name: str) -> Revision:
        """Return the layer's newest revision, or raise BuildError if it has none."""
        return self.find_head(connection, layer_name) or load_head(connection, layer_name)


@dataclass(frozen=True, slots=True)
class Engine:
    """The database, the store, the workers, the cache and the totals of one build."""

    database: Database
    store: Store
    workers: Workers
    cache: BuildCache = field(default_factory=BuildCache)
    totals: BuildTotals = field(default_factory=BuildTotals)
