"""The `drift` command."""

from pathlib import Path
from typing import Annotated

import typer

from neurosweep.cli.options import HERE, Json, Model, Root, study
from neurosweep.cli.output import print_json


def drift(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A folder or a zip of scans.")],
    model: Model = "champion",
    figure: Annotated[
        Path | None, typer.Option(metavar="PNG", help="[default: reports/drift.png in the study]")
    ] = None,
    record_baseline: Annotated[
        bool, typer.Option("--record-baseline", help="From now on, compare with these scans, here and in `serve`.")
    ] = False,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Compare scans with a model's reference. Exit with 1 when they have drifted."""
    figure = figure or root / "reports" / "drift.png"
    if figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("its name must end in .png, .svg or .pdf", param_hint="--figure")
    report = study(root).drift(path, model, figure, record_baseline=record_baseline)
    if json:
        print_json(report | {"figure": str(figure)})
    else:
        print(*report["sentences"], sep="\n  ")
        if report["site_baseline"]:
            print("The reference is this site's own baseline.")
        print(f"Scans unlike the training data: {report['unlike_training']}. The figure is {figure}.")
        if record_baseline:
            print("These scans are now the baseline.")
    raise typer.Exit(1 if report["drift"] and not record_baseline else 0)
