"""The options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from neurosweep.study.study import Study

Root = Annotated[Path, typer.Option("-C", metavar="DIR", help="The study's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Labels = Annotated[Path | None, typer.Option(metavar="TABLE", help="A table of labels and subjects.")]
Recipe = Annotated[str, typer.Option(metavar="NAME", help="A recipe's name (see `neurosweep recipes`), or its file.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of params.yaml.")]
Model = Annotated[str, typer.Option(metavar="ALIAS", help="champion, challenger or a version number.")]
Prevalence = Annotated[
    str | None,
    typer.Option(metavar="CLASS=SHARE,...", help="How common each class is here, if not as in the study."),
]
HERE = Path()


def study(root: Path) -> "Study":
    """The study at `root`. Its libraries load only now, which keeps `--help` quick."""
    from neurosweep.study.study import Study

    return Study(root)


def shares(prevalence: str | None) -> dict[str, float] | None:
    """Parse `--prevalence`."""
    if prevalence is None:
        return None
    try:
        return {name.strip(): float(share) for name, share in (pair.rsplit("=", 1) for pair in prevalence.split(","))}
    except ValueError:
        raise typer.BadParameter("write it as CN=0.8,AD=0.2", param_hint="--prevalence") from None
