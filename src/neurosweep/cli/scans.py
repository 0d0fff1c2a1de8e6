"""The commands that take scans from outside a study."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from neurosweep.cli.options import HERE, Json, Labels, Model, Prevalence, Recipe, Root, Set, shares, study
from neurosweep.cli.output import print_caveats, print_json, print_scores, print_table


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Slices, volumes, or folders of them.")],
    model: Model = "champion",
    by_scan: Annotated[bool, typer.Option("--by-scan", help="Give one answer for a scan's slice files.")] = False,
    explain: Annotated[Path | None, typer.Option(metavar="DIR", help="Write heat maps here.")] = None,
    prevalence: Prevalence = None,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Stage scans with a registered model."""
    from neurosweep.inference.batch import predict_paths

    bundle = study(root).model(model, shares(prevalence))
    answers = predict_paths(bundle, paths, by_scan=by_scan, explain=explain)
    if json:
        print_json(answers)
        return
    rows = (
        [a["path"], a["label"], *a["probabilities"].values(), "do not trust" * a["unlike_training"]] for a in answers
    )
    print_table(["path", "label", *bundle.card.classes, ""], rows)
    for warning, count in Counter(warning for answer in answers for warning in answer["warnings"]).items():
        print(warning + f" ({count:,} of {len(answers):,})" * (len(answers) > 1))
    print_caveats(bundle.card)
    if explain:
        print(f"The heat maps are in {explain}.")


def evaluate(
    path: Path,
    labels: Labels = None,
    model: Model = "champion",
    other_people: Annotated[
        bool, typer.Option("--other-people", help="Ids that the study also has belong to other people here.")
    ] = False,
    rename: Annotated[
        list[str] | None, typer.Option("--map", metavar="OLD=NEW", help="A class's name here, and in the model.")
    ] = None,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Score a model on another labelled cohort. The people it has seen are left out."""
    from neurosweep.caveats import Caveats

    pairs = [
        pair.rpartition("=")
        for given in rename or ()
        for pair in (given.split(",") if given.count("=") > 1 else [given])
    ]
    if not all(old and new for old, _, new in pairs):
        raise typer.BadParameter("write it as Demented=AD", param_hint="--map")
    names = {old.strip(): new.strip() for old, _, new in pairs}
    scores = study(root).evaluate(path, labels, model, other_people=other_people, names=names)
    if json:
        print_json(scores)
    else:
        print_scores(scores)
        print_caveats(Caveats(**scores))


def preprocess(
    path: Path,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")],
    recipe: Recipe = "sepconv",
    set: Set = None,
    root: Annotated[Path | None, typer.Option("-C", metavar="DIR", help="Use this study's settings.")] = None,
) -> None:
    """Show scans before and after a recipe's preprocessing."""
    from neurosweep.cohort.scans import find_scans
    from neurosweep.imaging.preview import preview
    from neurosweep.workspace.params_file import from_recipe
    from neurosweep.workspace.paths import PARAMS

    params = from_recipe(str(study(root).root / PARAMS) if root else recipe, set or ())
    with find_scans([path], params.data.sequence, group=False) as scans:
        preview([scan.files[0] for scan in scans], params.preprocess, out)
    print(f"The slices and a contact sheet are in {out}.")
