"""Store a tiny simulated study in today's format, as `format-N.tar.xz`. Run it once, when the format number rises."""

import io
import json
import re
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import neurosweep
from neurosweep.workspace.params import FORMAT

SETTINGS = {
    "simulate": {"subjects": 60, "slices": 2, "size": 48, "overlap": 0.05},
    "preprocess.size": 32,
    "balance.method": "smote",
    "model": {"architecture": "lenet", "initializer": "he_normal", "width": 16},
    "train": {"optimizer": ["adam", "adamax"], "rate": 0.003, "epochs": 6},
    "sweep": {"rounds": [3], "keep": 0.5, "baseline": False},
    "tracking.name": "fixture",
}
# What neurosweep never reads back: caches, pictures for people, and the copy of its code in the MLflow model.
LEFT_OUT = "cache", "tmp", "bundles", "figures", "index.html", "code", "*.lock", "id", "published.json"


def pack(root, target):
    places = [root, Path(tempfile.gettempdir(), "tmp"), Path.home(), Path(sys.prefix), Path(__file__).parents[2]]
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:xz", preset=9) as archive:
        for file in sorted(path for path in root.rglob("*") if path.is_file()):
            name, content = file.relative_to(root), file.read_bytes()
            if name != Path("dvc.lock") and any(Path(part).match(out) for part in name.parts for out in LEFT_OUT):
                continue
            if file.name == "MLmodel":
                content = re.sub(re.escape(bytes(places[1])) + rb"\w+", b"/scratch", content)
            assert not [place for place in places if bytes(place) in content], f"{name} holds a path of this machine."
            entry = tarfile.TarInfo(f"study/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert packed.tell() < 10**6
    with target.open("xb") as file:
        file.write(packed.getvalue())


def anonymise(database):
    """As if the study had been moved here from /study."""
    with closing(sqlite3.connect(database)) as old, closing(sqlite3.connect(new := database.with_suffix(".new"))) as to:
        to.executescript("\n".join(old.iterdump()).replace(str(database.parent), "/study"))
    shutil.move(new, database)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        study = neurosweep.Study.init(Path(scratch, "study"), recipe="quick", changes=SETTINGS, git=False)
        study.run()
        scan = min((study.root / "data/raw").rglob("*.png"))
        expected = {
            "ranking": [row["name"] for row in study.leaderboard()],
            "scan": scan.relative_to(study.root).as_posix(),
            "probabilities": study.model("challenger").predict([scan]).probabilities,
        }
        (study.root / "expected.json").write_text(json.dumps(expected))
        anonymise(study.root / "mlflow.db")
        pack(study.root, Path(__file__).with_name(f"format-{FORMAT}.tar.xz"))


if __name__ == "__main__":
    main()
