"""The commands that decide which model serves."""

from json import dumps
from typing import Annotated

import typer

from neurosweep.cli.options import HERE, Json, Root, study
from neurosweep.cli.output import print_json


def register(
    run: Annotated[str, typer.Argument(help="An MLflow run's id, name or address.")],
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Register a cell of your choice as the challenger."""
    version = study(root).register(run)
    print(dumps({"challenger": version}) if json else f"Version {version} is the challenger.")


def promote(
    version: Annotated[str, typer.Argument(help="A version number or an alias.")] = "challenger",
    force: Annotated[str | None, typer.Option(metavar="REASON", help="Promote whatever the gate says.")] = None,
    root: Root = HERE,
    json: Json = False,
) -> None:
    """Make a version the champion, if it passes the gate."""
    report = study(root).promote(version, force)
    if json:
        print_json(report)
    else:
        for finding in report["findings"]:
            print(f"{finding['outcome']:<13}{finding['sentence']}")
        print(f"Models scored on these test people so far: {report['test_uses']}. The more, the less a pass means.")
        ending = "is the champion" if report["promoted"] else "is not promoted"
        print(f"Verdict: {report['verdict']}. Version {report['version']} {ending}.")
    raise typer.Exit(0 if report["promoted"] else 1)


def rollback(root: Root = HERE, json: Json = False) -> None:
    """Restore the previous champion."""
    version = study(root).rollback()
    print(dumps({"champion": version}) if json else f"Version {version} is the champion again.")
