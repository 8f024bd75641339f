"""Format the reports of `init`, `build`, `plan`, `status` and `demo`."""

import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from geo_assets.cli.reports import count
from geo_assets.cli.reports.features import describe_report
from geo_assets.cli.reports.provenance import describe_sources
from geo_assets.core.formats import KindName
from geo_assets.core.json_output import timestamp
from geo_assets.core.outputs import ANY_PERIOD
from geo_assets.core.wording import abbreviated
from geo_assets.project.writing import setting_text

if TYPE_CHECKING:
    from geo_assets.operations.build_result import LayerBuild
    from geo_assets.operations.demo.tour import Tour
    from geo_assets.operations.init import NewLayer
    from geo_assets.operations.plan import LayerPlan
    from geo_assets.operations.status import LayerStatus
    from geo_assets.project import Layer, Project
    from geo_assets.sources.mosaic_report import MosaicReport

_UPGRADES = ("renderer", "libraries", "datum grids")
"""The entries of a plan's `settings` that come from an upgrade, not from the project file."""
_INPUT_NOUNS: dict[KindName, str] = {"raster": "scene", "vector": "file"}


def describe_init(new: "NewLayer") -> Iterator[str]:
    """Describe a new layer, with the reason for each setting that was chosen for it."""
    settings = new.project.layers[new.name].settings
    if new.scenes is None or new.kind is None or settings.zoom is None:
        yield f"{new.project.path.name} already has this source, as layer {new.name}."
        return
    scenes = count(new.scenes, _INPUT_NOUNS[new.kind])
    yield (
        f"Added layer {new.name} to {new.project.path.name}: {scenes}, "
        f"zooms {settings.zoom[0]} to {settings.zoom[1]}, published to {settings.publish[0]}."
    )
    for key, value, reason in new.chosen:
        if key == "sublayers":
            yield f"  {reason}: {abbreviated(list(settings.sublayers or ()))}"
        elif key not in ("zoom", "block_zoom"):
            yield f"  {setting_text(key, value)}  # {reason}"
    yield from _describe_unused(new.unused)
    yield from (f"  {line}" for note in new.notes for line in note.splitlines())


def _describe_unused(names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"  Not used: {abbreviated(names)}."
        yield "  Convert these files, give them a layer of their own, or add them to exclude."


def _describe_mosaic(layer_name: str, report: "MosaicReport | None") -> Iterator[str]:
    for warning in report.warnings(layer_name) if report else ():
        yield from (f"  {line}" for line in warning.splitlines())


def describe_builds(project: "Project", results: Mapping[str, "LayerBuild"]) -> Iterator[str]:
    for name, result in results.items():
        yield from _describe_build(project.layers[name], result)


def _describe_build(layer: "Layer", result: "LayerBuild") -> Iterator[str]:
    work = f"built {result.built:,}, removed {result.removed:,}"
    served = f"release {result.release} has {count(result.tiles, 'tile')}"
    if result.periods and result.staged:
        served = f"release {result.staged} is staged; {count(result.tiles, 'tile')} served"
    elif result.newest_release != result.release:
        served = f"the served {served}" if result.release else "no release is served yet"
        state = "staged" if result.staged == result.newest_release else "ready but not served"
        served = f"release {result.newest_release} is {state}; {served}"
    done = work if result.built or result.removed else "nothing to build"
    yield f"{layer.name}: {done}; {served}."
    for period, part in (result.periods or {}).items():
        if part.built or part.removed:
            work = f"built {part.built:,}, removed {part.removed:,}"
            staged = " is staged" if part.staged else ""
            yield f"  {period}: {work}; release {part.newest_release}{staged}."
    if result.periods:
        present = {
            period: part
            for period, part in result.periods.items()
            if part.tiles or not part.removed
        }
        yield f"  {_describe_periods(list(present))}"
        if empty := [period for period, part in present.items() if not (part.tiles or part.staged)]:
            yield f"  Every pixel is masked or nodata in {abbreviated(empty)}."
    if result.features:
        yield from (f"  {line}" for line in describe_report(result.features))
    elif not result.tiles and result.release == result.newest_release and not result.staged:
        cut = ", or outside its cutline" if layer.settings.cutline else ""
        yield f"  It has no tiles because every pixel is nodata, masked or transparent{cut}."
    if result.measured and not result.features:
        yield "  Some settings were measured from the scenes, so a new scene may change every tile."
        yield f"  To fix their values, write under [layers.{layer.name}]:"
        yield from (f"    {setting_text(*setting)}" for setting in result.measured.items())
    yield from _describe_unused(result.unused)
    yield from _describe_mosaic(layer.name, result.mosaic)
    if result.restored:
        yield f"  The store had lost {count(result.restored, 'tile')}, which this build restored."
    yield from _describe_holds(layer.name, result)
    if result.staged:
        yield f"  {describe_staged(layer.name, result.staged)}"
    if result.unredacted:
        yield "  What is served lacks a redaction that is now in force."
    for target in layer.for_period(ANY_PERIOD if result.periods else None).targets:
        yield f"  {target}"
    if result.set_aside:
        yield f"  Files there that are not in this project's history are now in {result.set_aside}."
    if result.audit_head:
        yield f"  audit head {result.audit_head}"
    if result.foreign:
        yield (
            f"  The target also has {count(result.foreign, 'other tile')} that this project did "
            "not make. To remove such tiles, delete the folder and build again."
        )


def _describe_periods(names: Sequence[str]) -> str:
    return count(len(names), "period") + (
        f", from {names[0]} to {names[-1]}." if names[1:] else f": {''.join(names) or 'none'}."
    )


def _describe_holds(name: str, result: "LayerBuild | LayerPlan | LayerStatus") -> Iterator[str]:
    """Say how to end each hold, whether it is on the layer or on some of its periods."""
    held = [(period, part) for period, part in (result.periods or {}).items() if part.held]
    for period, part in held:
        yield f"  {describe_hold(name, part.release, period)}"
    if result.held and not held:
        yield f"  {describe_hold(name, result.release)}"


def _describe_work(name: str, plan: "LayerPlan") -> str:
    return f"{name}: {count(plan.to_build, 'tile')} to build, {plan.to_remove:,} to remove."


def describe_plan(name: str, plan: "LayerPlan") -> Iterator[str]:
    """Say how many tiles a build would build and remove, and what has changed to cause that."""
    yield _describe_work(name, plan)
    reasons = {
        "added": plan.added,
        "changed": plan.changed,
        "withdrawn": plan.withdrawn,
        "new settings": [key for key in plan.settings if key not in _UPGRADES],
        "changed by an upgrade": [key for key in plan.settings if key in _UPGRADES],
    }
    for reason, names in reasons.items():
        if names:
            yield f"  {reason}: {abbreviated(names)}"
    for period, part in (plan.periods or {}).items():
        if part.to_build or part.to_remove:
            yield f"  {_describe_work(period, part)}"
    yield from _describe_unused(plan.unused)
    if plan.to_build and not any(reasons.values()):
        yield "  An earlier build did not finish."
    if plan.held:
        if plan.newest_release != plan.release and not plan.periods:
            yield (
                f"  After a build the newest release is {plan.newest_release}, but release "
                f"{plan.release} is still served."
            )
        yield from _describe_holds(name, plan)
    if plan.needs_allow_withdrawal:
        yield "  More than half of the source is gone, so build needs --allow-withdrawal."


def describe_status(name: str, status: "LayerStatus") -> Iterator[str]:
    when_built = "built, but held" if status.held else "staged" if status.staged else "up to date"
    if when_built == "up to date" and status.newest_release != status.release:
        when_built = f"built, but release {status.newest_release} was rejected"
    parts = (status.periods or {}).items() if when_built == "up to date" else ()
    if rejected := [period for period, part in parts if part.newest_release != part.release]:
        when_built = f"built, but the newest release of {abbreviated(rejected)} was rejected"
    yield f"{name}: {f'behind: {status.behind}' if status.behind else when_built}."
    if status.revision is not None:
        release = f"release {status.release}" if status.release else "no release"
        yield (
            f"  revision {status.revision}, {release}, {count(status.tiles, 'tile')}, "
            f"{status.pending:,} pending"
        )
    if status.periods:
        yield f"  {_describe_periods(list(status.periods))}"
        if behind := [period for period, part in status.periods.items() if part.behind]:
            yield f"  behind: {abbreviated(behind)}"
    yield from _describe_holds(name, status)
    if status.staged:
        yield f"  {describe_staged(name, status.staged)}"
    if status.served_watermark and status.age_seconds is not None:
        limit = "" if status.fresh else ", over max_age"
        age = _age(status.age_seconds)
        yield f"  watermark {timestamp(status.served_watermark)}, {age} old{limit}"


def describe_staged(name: str, release: int, period: str | None = None) -> str:
    subject = f"{name} --period {period}" if period else name
    return f"Release {release} awaits `geo-assets approve {subject} --release {release}`."


def describe_hold(name: str, release: int | None, period: str | None = None) -> str:
    subject = f"{name} --period {period}" if period else name
    return f"Release {release} is held until you run `geo-assets rollback {subject} --resume`."


def describe_demo(tour: "Tour") -> Iterator[str]:
    yield from (f"   {line}" for line in describe_sources(tour.sources))
    yield f"\nThe project and its tiles are in {tour.folder}."
    yield "In that folder you can change a scene, and try `geo-assets plan`, `build` and `explain`."
    yield "To see the map, run this and open http://127.0.0.1:8000:"
    yield f"  cd {shlex.quote(str(tour.folder))} && {shlex.quote(_command_name())} serve"


def _command_name() -> str:
    """Return the command to type, as a full path if geo-assets is not on the PATH."""
    installed = Path(sys.executable).with_name("geo-assets")
    return "geo-assets" if shutil.which("geo-assets") or not installed.exists() else str(installed)


def _age(seconds: int) -> str:
    """Format a duration in the largest unit of which it has at least two."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return count(seconds // length, unit)
    return count(seconds, "second")
