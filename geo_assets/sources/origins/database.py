"""List a PostGIS table, view or query as one scene."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from geo_assets.core.locations import is_database
from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.known_files import KnownFiles
from geo_assets.sources.origins.protocol import Origin
from geo_assets.sources.postgis.connection import Snapshots
from geo_assets.sources.postgis.relation import Relation, propose_sublayers


class DatabaseOrigin(Origin):
    """A source that is a PostgreSQL URL, or `env:NAME`."""

    def accepts(self, layer: Layer) -> bool:
        return is_database(layer.source)

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        """Describe the table, with a digest of its rows that the database computes."""
        with Snapshots() as snapshots:
            relation = Relation.of(snapshots, layer)
            return [relation.scene(relation.summary().digest.hex())]

    def list_for_reading(self, layer: Layer, products: Iterable[Product]) -> Sequence[SceneFiles]:
        with Snapshots() as snapshots:
            return [Relation.of(snapshots, layer).scene("unread")]

    def poll(
        self, layer: Layer, products: Iterable[Product], known: KnownFiles
    ) -> Sequence[SceneFiles]:
        """Take the table for unchanged if the database has counted no change to it."""
        (now,) = self.list_for_reading(layer, products)
        for before in known.load_scenes():
            if (before.label, before.activity) == (now.label, now.activity):
                return [before]
        return [replace(now, rasters=(replace(now.rasters[0], version=str(now.activity)),))]

    def propose(self, layer: Layer) -> Sequence[Choice]:
        return [Choice("sublayers", propose_sublayers(layer), "A sublayer for each table")]
