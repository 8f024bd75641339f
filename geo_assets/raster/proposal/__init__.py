"""Sample a layer's scenes to choose the settings that its project file leaves open."""

from geo_assets.core.styles import Hillshade
from geo_assets.project import ResolvedLayer
from geo_assets.raster.proposal.bands import propose_bands, propose_mask, propose_variable
from geo_assets.raster.proposal.collar import propose_collar
from geo_assets.raster.proposal.samples import take_samples
from geo_assets.raster.proposal.style import Trial, propose_nodata, propose_style
from geo_assets.sources.files import SceneFiles

_MOST_SCENES = 32


def with_usual_mask(layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
    """Return the layer with a mask for its scenes' quality band. Only `init` does this."""
    return layer.with_choices(*propose_mask(layer, _some_of(listing)))


def with_collar(layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
    """Return the layer with `collar`, if its scenes have one. Only `init` does this."""
    return layer.with_choices(*propose_collar(layer, _some_of(listing)))


def _some_of(listing: list[SceneFiles]) -> list[SceneFiles]:
    return listing[:: -(-len(listing) // _MOST_SCENES)]


def measure(layer: ResolvedLayer, listing: list[SceneFiles], trial: Trial) -> ResolvedLayer:
    """Return the layer with those settings chosen. Unreadable scenes are left to the survey."""
    sampled = _some_of(listing)
    layer = layer.with_choices(*propose_variable(layer, sampled))
    layer = layer.with_choices(*propose_bands(layer, sampled))
    samples = take_samples(layer, sampled)
    if nodata := propose_nodata(layer, samples):
        samples = take_samples(layer := layer.with_choices(*nodata), sampled)
    if not samples:
        return layer
    choices = propose_style(layer, samples, trial)
    if layer.settings.style is None and isinstance(choices[0].value, Hillshade):
        # A hillshade converts heights to metres, so its range must be measured again.
        choices = propose_style(layer, take_samples(layer.with_choices(*choices), sampled), trial)
    return layer.with_choices(*choices)
