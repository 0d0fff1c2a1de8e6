"""The `models` command."""

import json
from typing import Annotated

import typer


def models(
    names: Annotated[
        list[str] | None, typer.Argument(help="More to list: timm/NAME, torchvision/NAME or module:callable.")
    ] = None,
    size: Annotated[int, typer.Option(min=1, max=1024, help="The images' side in pixels.")] = 224,
    classes: Annotated[int, typer.Option(min=2, max=1000, help="The number of classes.")] = 4,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the architectures with their parameters and FLOPs."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from neurosweep.models.cost import survey

    rows = survey(names or [], classes, (size, size))
    if as_json:
        typer.echo(json.dumps(rows, indent=1))
        return
    figures = (Column(title, justify="right") for title in ("Parameters", "MFLOPs", "Blocks"))
    table = Table("Architecture", *figures, box=None, caption=f"{size}×{size} grey, {classes} classes")
    for row in rows:
        cells = (
            [f"{row['parameters']:,}", f"{row['flops'] / 1e6:,.1f}", str(row["blocks"])] if row["blocks"] else ["-"] * 3
        )
        table.add_row(Text(row["architecture"]), *cells)
    Console().print(table)
