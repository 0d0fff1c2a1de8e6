"""The `serve` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from neurosweep.cli.options import HERE, Model, Prevalence, Root, shares, study
from neurosweep.service.config import TOKEN, ServeConfig, serving_folder


def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    model: Model = "champion",
    host: Annotated[str, typer.Option(help=f"Any but a loopback address needs a token in ${TOKEN}.")] = "127.0.0.1",
    bundle: Annotated[Path | None, typer.Option(metavar="DIR", help="Serve this bundle, without a study.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Serve this registered model from $MLFLOW_TRACKING_URI, without a study.")
    ] = None,
    prevalence: Prevalence = None,
    device: Annotated[str, typer.Option(help="cpu (ONNX Runtime), or a GPU such as cuda (torch).")] = "cpu",
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Scans at once [default: cores]")] = None,
    queue: Annotated[int, typer.Option(metavar="N", min=1, help="The most uploads under way.")] = ServeConfig.queue,
    body_mb: Annotated[int, typer.Option(metavar="N", min=1, help="The largest request.")] = ServeConfig.body_mb,
    false_alarms: Annotated[
        float, typer.Option(metavar="N", min=0.001, max=100, help="The false drift alarms to allow in a year.")
    ] = ServeConfig.false_alarms,
    root: Root = HERE,
) -> None:
    """Serve a model over HTTP, and watch for drift. It follows its alias."""
    if bundle and name:
        raise typer.BadParameter("give it or --bundle, not both", param_hint="--name")
    if name and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise typer.BadParameter("set MLFLOW_TRACKING_URI to the registry that has it", param_hint="--name")
    token = os.environ.get(TOKEN, "").strip()
    config = ServeConfig(
        serving_folder(root), host, port, token, shares(prevalence), device, workers, queue, body_mb, false_alarms
    )
    from neurosweep.service.server import run
    from neurosweep.tracking.registry import Registry

    run(bundle or (Registry(root.resolve(), name) if name else study(root).registry()), model, config)
