import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not os.environ.get("NEUROSWEEP_FULL"), reason="NEUROSWEEP_FULL is not set")
REPOSITORY = Path(__file__).parents[2]
OFFLINE = "--quiet", "--disable-pip-version-check", "--no-deps", "--no-index", "--no-build-isolation"


def install(source, folder):
    """Into a new environment that borrows this one's libraries. Returns a runner for its command, and the package."""
    venv.create(folder / "env")
    (packages,) = folder.glob("env/lib/python*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "env/bin/python", "-m", "pip"]
    subprocess.run([*pip, "install", "--ignore-installed", "--no-compile", *OFFLINE, source], check=True)

    def run(*arguments):
        inactive = os.environ | {"PATH": os.defpath, "PYTHONPATH": ""}
        command = [folder / "env/bin/neurosweep", *arguments]
        done = subprocess.run(command, cwd=folder, env=inactive, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run, packages / "neurosweep"


def files(package):
    walk = os.walk(package, followlinks=True)
    return {Path(at, name).relative_to(package) for at, _, names in walk for name in names if "__pycache__" not in at}


def test_the_wheel_holds_every_file_and_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", tmp_path, REPOSITORY], check=True)
    run, package = install(next(tmp_path.glob("*.whl")), tmp_path)
    assert files(package) == files(REPOSITORY / "src/neurosweep")
    small = {
        "simulate": "{subjects: 40, slices: 2, size: 64}",
        "preprocess.size": 32,
        "balance.method": "smote",
        "model": "{architecture: lenet}",
        "train": "{epochs: 1}",
    }
    assert "For a held-out person" in run("demo", *(f"--set={key}={value}" for key, value in small.items()))
    assert (tmp_path / "demo/reports/index.html").stat().st_size


def test_a_git_url_installs_the_recipes_and_starts_a_study(tmp_path, trained):
    run, _ = install(f"git+{REPOSITORY.as_uri()}", tmp_path)
    run("init", "study", "--data", trained.root / "data/raw", "--recipe", "sepconv")
    run("run", "ingest", "-C", "study")
    assert (tmp_path / "study/data/manifest.csv").read_bytes() == (trained.root / "data/manifest.csv").read_bytes()
