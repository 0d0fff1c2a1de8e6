"""The commands that show what a sweep found."""

from typing import TYPE_CHECKING, Annotated

import typer

from neurosweep.cli.options import HERE, Json, Root, study
from neurosweep.cli.output import print_caveats, print_json, print_table

if TYPE_CHECKING:
    from neurosweep.sweep.results import Results


def leaderboard(
    top: Annotated[int | None, typer.Option(min=1, help="Show only this many rows.")] = None,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Rank the sweep's candidates by their validation score."""
    if json:
        print_json(study(root).leaderboard()[:top])
        return
    results = study(root).results()
    print_leaderboard(results, top)
    print_caveats(results)


def print_leaderboard(results: "Results", top: int | None) -> None:
    metrics = list(dict.fromkeys([results.metric, "auc", "balanced_accuracy"]))
    columns = ["rank", "candidate", *(f"val {name.replace('_', ' ')}" for name in metrics)]
    columns += ["test accuracy"] * results.leaky + ["epochs", "seconds"]
    sized = "model.architecture" in results.axes
    rows = []
    for rank, row in enumerate(results.candidates[:top], 1):
        won = row.name == results.winner
        marks = {"winner": won, "tied": row.tied and not won, row.status: row.status != "finished"}
        marks |= {"at chance": row.at_chance, "no images": row.kind == "covariates"}
        cells = [rank, row.name, *map(row.validation.get, metrics), *[(row.test or {}).get("accuracy")] * results.leaky]
        cells += [row.epochs, round(row.seconds)]
        cells += [row.parameters and f"{row.parameters:,}", row.flops and f"{row.flops / 1e9:.3g}"] * sized
        rows.append([*cells, ", ".join(mark for mark, applies in marks.items() if applies)])
    print_table([*columns, *["parameters", "GFLOPs"] * sized, ""], rows)
    if len(rows) < len(results.candidates):
        print(f"... and {len(results.candidates) - len(rows)} more in `neurosweep leaderboard`.")
    if results.effects:
        print(f"\nEffects, after epoch {results.effects['epochs']}:")
        for effect in results.effects["main"] + [
            each for each in results.effects["interactions"] if each["measurable"]
        ]:
            print(f"  {effect['sentence']}")


def report(root: Root = HERE) -> None:
    """Open the report in a browser."""
    import webbrowser

    from neurosweep.workspace import paths

    page = paths.read_output(study(root).root, paths.REPORT, lambda path: path.resolve(strict=True))
    print(page)
    webbrowser.open(page.as_uri())


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000, root: Root = HERE) -> None:
    """Start the MLflow UI on this study's runs."""
    from neurosweep.sweep.grid import axes
    from neurosweep.tracking import store, ui

    opened = study(root)
    params = opened.params
    metrics = dict.fromkeys(["rank", f"best.val.{params.sweep.metric}", "best.val.balanced_accuracy", "best.epoch"])
    page = ui.runs_page(opened.root, params.tracking.name, list(axes(params.grid)), list(metrics))
    if (uri := store.tracking_uri(opened.root)).startswith(("http://", "https://")):
        print(uri.rstrip("/") + page)
        return
    with ui.server(opened.root, port):
        print(f"The runs are at http://127.0.0.1:{port}{page}\nCtrl-C stops the UI.", flush=True)
