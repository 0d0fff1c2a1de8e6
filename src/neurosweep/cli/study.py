"""The commands that make and run a study."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurosweep.cli.options import HERE, Json, Labels, Root, Set, study
from neurosweep.cli.output import print_caveats, print_json, print_scores, print_table
from neurosweep.cli.results import print_leaderboard

if TYPE_CHECKING:
    from neurosweep.study.study import Study


def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"), set: Set = None) -> None:
    """Run the whole pipeline on simulated scans, and predict once."""
    from neurosweep.errors import UserError
    from neurosweep.study.study import Study
    from neurosweep.workspace import paths

    made = Study(folder) if (folder / paths.PARAMS).exists() else Study.init(folder, recipe="quick", changes=set or ())
    if not made.params.simulate:
        raise UserError(f"{folder} is a study of real scans. Choose another folder for the demo.")
    made.run(changes=set or ())
    _print_outcome(made)
    test = made.outputs().items.query("split == 'test'")
    scan = test[test["scan"] == test["scan"].iloc[0]]
    alias = "champion" if made.registry().find("champion") else "challenger"
    answer = made.model(alias).predict([made.root / file for file in scan["file"]])
    sure = answer.probabilities[answer.label]
    print(f"\nFor a held-out person with {scan['label'].iloc[0]}, the {alias} answers {answer.label} ({sure:.0%}).")
    print("\nNext:")
    model = "" if alias == "champion" else " --model challenger"
    example = shlex.quote(str(folder / scan["file"].iloc[0]))
    for command in "report", "ui", f"predict {example}{model}", f"serve{model}":
        print(f"  neurosweep {command} -C {shlex.quote(str(folder))}")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    data: Annotated[Path, typer.Option(metavar="PATH", help="A folder, zip or parquet file of scans.")],
    labels: Labels = None,
    diagnoses: Annotated[Path | None, typer.Option(metavar="TABLE", help="Diagnoses by subject and date.")] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its name or file [default: quick; sepconv on a GPU]")
    ] = None,
    set: Set = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Hash the scans where they are; copy nothing.")] = False,
    git: Annotated[bool, typer.Option(help="Use git, which `dvc exp` needs.")] = True,
    root: Root = HERE,
) -> None:
    """Make a study of a folder of scans."""
    from neurosweep.study.study import Study

    Study.init(root / folder, data, labels, recipe, set or (), diagnoses=diagnoses, in_place=in_place, git=git)
    place = shlex.quote(str(root / folder))
    print(f"The settings are in {place}/params.yaml. Next: neurosweep run -C {place}")


def add(path: Path, labels: Labels = None, root: Root = HERE) -> None:
    """Add scans to the study, as a new version of its data."""
    study(root).add(path, labels)
    print("Added. The next `neurosweep run` trains with them, and everybody keeps their split.")


def run(
    stage: Annotated[str | None, typer.Argument(help="Stop after this stage.")] = None,
    set: Set = None,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Reproduce what is out of date."""
    opened = study(root)
    changed = opened.run(stage, set or ())
    if json:
        print_json({"stages": changed})
    elif not changed:
        print("Everything is up to date.")
    elif stage in (None, "register", "evaluate"):
        _print_outcome(opened)


def recipes() -> None:
    """List the recipes that `init` can start from."""
    from neurosweep.workspace import params_file

    texts = {name: (params_file.RECIPES / f"{name}.yaml").read_text("utf-8") for name in params_file.recipes()}
    print_table(["recipe", "what it does"], ([name, text.splitlines()[0].lstrip("# ")] for name, text in texts.items()))


def stage(name: str, revision: Annotated[int, typer.Option()]) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from neurosweep.runner.process import run_stage

    for handler in logging.getLogger("neurosweep").handlers:
        handler.setFormatter(logging.Formatter(f"{name:<11}%(message)s"))
    if not run_stage(study(HERE).root, name, revision):
        raise typer.Exit(1)


def check_models() -> None:
    """Build and export each network of the grid. `run` calls this before any stage."""
    from neurosweep.models.cost import try_models

    params = study(HERE).params
    # The classes are not known yet, so notes about the head would be wrong.
    logging.getLogger("neurosweep").setLevel(logging.WARNING)
    try_models((each.model for each in params.combinations), 2, params.preprocess.size, export=True)


def _print_outcome(finished: "Study") -> None:
    print()
    print_leaderboard(finished.results(), 8)
    evaluation = finished.evaluation()
    print(
        f"\n{evaluation['winner']} {'in nested cross-validation' if finished.results().parts else 'on the test set'}:"
    )
    print_scores(evaluation["test"])
    for reason in evaluation["apart"].values():
        print(reason)
    print_caveats(finished.results())
