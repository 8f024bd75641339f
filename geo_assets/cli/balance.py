"""Define the command `balance`, and its report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from geo_assets.cli.arguments import LayerArgument
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import count
from geo_assets.core.wording import abbreviated
from geo_assets.project import load_project

if TYPE_CHECKING:
    from geo_assets.operations.balance import LayerBalance

app = typer.Typer()


@app.command()
def balance(
    layer: LayerArgument,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="GLOB", help="Keep these scenes' colours, and match the rest to them."
        ),
    ] = None,
    every_scene: Annotated[
        bool, typer.Option("--all", help="Solve every scene again, and replace the file.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Match the colours of a layer's scenes.

    This writes a gain and an offset to the layer's balance file for each scene that has none, or
    whose content has changed. The next build applies them.
    """
    from geo_assets.operations.balance import balance

    with working(as_json):
        result = balance(load_project(), layer, reference=reference, all=every_scene)
    report(as_json, result, _describe(result))


def _describe(result: "LayerBalance") -> Iterator[str]:
    if result.solved:
        kept = f", and left {result.kept:,} unchanged" if result.kept else ""
        yield f"{result.layer}: balanced {count(len(result.solved), 'scene')}{kept}."
    else:
        yield f"{result.layer}: every scene has an entry. Add --all to solve them again."
    if result.pairs:
        yield (
            f"  The mean difference where scenes meet ({count(result.pairs, 'pair')}) "
            f"was {result.before:g}, and is now {result.after:g}."
        )
    if result.unmatched:
        yield f"  Unchanged, as they meet no other scene: {abbreviated(result.unmatched)}."
    yield f"  {result.file}"
    if result.added_setting:
        yield f"  The setting balance was added under [layers.{result.layer}]."
    if result.solved or result.added_setting:
        yield "  Run `geo-assets build` to apply it."
