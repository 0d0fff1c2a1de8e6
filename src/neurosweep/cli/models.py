"""The `models` command."""

from typing import Annotated, Any

import typer

from neurosweep.cli.options import Json
from neurosweep.cli.output import print_json, print_table


def models(
    names: Annotated[
        list[str] | None, typer.Argument(help="More to list: timm/NAME, torchvision/NAME or module:callable.")
    ] = None,
    size: Annotated[int, typer.Option(min=1, max=1024, help="The images' side in pixels.")] = 224,
    classes: Annotated[int, typer.Option(min=2, max=1000, help="The number of classes.")] = 4,
    as_json: Json = False,
) -> None:
    """List the architectures with their parameters and FLOPs."""
    from neurosweep.models.cost import survey

    rows = survey(names or [], classes, (size, size))
    if as_json:
        print_json(rows)
        return
    print(f"For {size}×{size} grey images and {classes} classes:")
    print_table(["architecture", "parameters", "MFLOPs", "blocks"], map(_cells, rows))


def _cells(row: dict[str, Any]) -> list[Any]:
    if not row["blocks"]:
        return [row["architecture"], None, None, None]
    return [row["architecture"], f"{row['parameters']:,}", f"{row['flops'] / 1e6:,.1f}", row["blocks"]]
