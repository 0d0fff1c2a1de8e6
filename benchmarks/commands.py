"""The demo, the commands that users wait for, successive halving against the full grid, and a 500-cell sweep.

python benchmarks/commands.py FOLDER
"""

import sys
from pathlib import Path
from statistics import median

from measure import NEUROSWEEP, measure

from neurosweep import Study


def command(name, *arguments):
    print(f"{name}: {median(measure(NEUROSWEEP, *arguments)[0] for _ in range(3)):.2f} s", flush=True)


def cost(study):
    rows = [row for row in study.leaderboard() if row["kind"] == "combination"]
    return sum(row["epochs"] for row in rows), sum(row["seconds"] for row in rows)


if __name__ == "__main__":
    root = Path(sys.argv[1]) / "demo"
    print("demo: {:.0f} s, {:.1f} GB".format(*measure(NEUROSWEEP, "demo", root, quiet=False)), flush=True)
    study, image = Study(root), next(root.glob("data/raw/*/*.png"))
    command("--help", "--help")
    command("run with nothing to do", "run", "-C", root)
    command("leaderboard", "leaderboard", "-C", root)
    command("predict one slice", "predict", image, "-C", root)

    halved, winner = cost(study), study.results().winner
    study.run("sweep", {"sweep.rounds": []})
    rows = study.leaderboard()
    (row,) = (row for row in rows if row["name"] == winner)
    print("halving: {} epochs, {:.0f} s; full grid: {} epochs, {:.0f} s".format(*halved, *cost(study)))
    aucs = [round(each["validation"]["auc"], 3) for each in (row, rows[0])]
    print(f"its winner ranks {row['rank']} there, with AUC {aucs[0]} against {aucs[1]}; tied: {row['tied']}")

    small = {"simulate.subjects": 30, "simulate.slices": 4, "preprocess.size": 32, "model.architecture": "lenet"}
    many = small | {"train.epochs": 1, "train.batch": [16, 24, 32, 48], "train.rate": [0.0003, 0.001, 0.003, 0.01]}
    study = Study.init(root.with_name("many"), recipe="quick", changes=many | {"resources.cores": 2})
    study.run("validate")
    seconds, _ = measure(NEUROSWEEP, "run", "-C", study.root)
    print(
        f"512 cells: {seconds:.0f} s; outside training, {(seconds * 2 - cost(study)[1]) / 512:.2f} core-seconds a cell"
    )
    command("leaderboard of 512", "leaderboard", "-C", study.root)
