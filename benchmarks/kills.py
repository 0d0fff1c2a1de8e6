"""Kill one study's `run` at 20 random moments, and compare the outcome with a study that was left alone.

Usage: python benchmarks/kills.py [SEED]. The moments are drawn evenly over the time of the run that was left alone.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import neurosweep
from neurosweep.files import identity
from neurosweep.tracking.store import connect
from neurosweep.training.record import Record
from neurosweep.workspace.stamps import REVISIONS

KILLS = 20
STAGES = ["start", *REVISIONS]
SETTINGS = {
    "simulate": {"subjects": 75, "slices": 4, "size": 64, "overlap": 0.05},
    "preprocess.size": 48,
    "balance.method": "smote",
    "model.architecture": "lenet",
    "model.initializer": "he_normal",
    "train.optimizer": ["adam", "adamax", "nadam"],
    "train.epochs": 24,
    "augment.rotation": 5,
    "sweep.rounds": [10],
    "sweep.keep": 0.5,
    "resources.checkpoint_seconds": 1,
    "tracking.name": "kills",
}
BLOWS = [
    *[(victim, sent) for victim in ("run", "stage", "worker") for sent in (signal.SIGTERM, signal.SIGKILL)],
    *[("group", sent) for sent in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)],
]


class Run:
    def __init__(self, root):
        self.root, self.stage, self.seen, self.now = root, 0, set(), {}
        with (root.parent / f"{root.name}.log").open("a") as log:
            command = [sys.executable, "-m", "neurosweep", "run", "-C", root]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        self.family = psutil.Process(self.process.pid)

    def progress(self):
        """The stage that it has come to, and the epochs on disk."""
        self.now = {"run": self.family}
        for process in self.family.children(recursive=True):
            self.seen.add(process)
            with suppress(psutil.Error):
                command = process.cmdline()
                if command[-4:-3] == ["stage"]:
                    self.stage, self.now["stage"] = STAGES.index(command[-3]), process
                elif command and command[0].startswith("ray::Implicit"):
                    self.now["worker"] = process
        return self.stage, sum(len(Record.read(cell).history) for cell in self.root.glob(".neurosweep/cells/*"))

    def reach(self, mark, delay):
        """Wait until `delay` seconds after `mark`, or until the next mark. False if the run ends first."""
        since = None
        while self.process.poll() is None:
            if (progress := self.progress()) >= mark:
                since = since or time.monotonic()
                if progress > mark or time.monotonic() - since >= delay:
                    return True
            time.sleep(0.1)
        return False

    def finish(self):
        """The exit status, and the processes that are still there half a minute later."""
        self.reach((len(STAGES), 0), 0)
        deadline = time.monotonic() + 30
        while (left := [process for process in self.seen if alive(process)]) and time.monotonic() < deadline:
            time.sleep(0.2)
        return self.process.returncode, left


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def timeline(root):
    """For each tick of an undisturbed run: its progress, and for how long it had stood there."""
    run, ticks, began = Run(root), [], {}
    while run.process.poll() is None:
        mark = run.progress()
        ticks.append((mark, time.monotonic() - began.setdefault(mark, time.monotonic())))
        time.sleep(0.1)
    assert run.finish() == (0, [])
    return ticks


def batter(root, moments, draw):
    """Returns how many processes outlived their run, and how many interrupted runs exited with 0."""
    run, survivors, passed = Run(root), 0, 0
    for number, (mark, delay) in enumerate(moments, 1):
        while not run.reach(mark, delay):
            assert run.finish() == (0, [])
            run, mark, delay = Run(root), (0, 0), 0
        victim, sent = draw.choice([blow for blow in BLOWS if blow[0] in (*run.now, "group")])
        with suppress(psutil.NoSuchProcess):
            os.killpg(run.process.pid, sent) if victim == "group" else run.now[victim].send_signal(sent)
        outcome = "the run goes on"
        if victim != "worker":
            status, left = run.finish()
            survivors, passed = survivors + len(left), passed + (status == 0)
            outcome = f"exit status {status}, {len(left)} processes left"
        print(f"{number:2} {STAGES[run.stage]:10} epoch {mark[1]:3}  {sent.name} to {victim}: {outcome}", flush=True)
        run = run if victim == "worker" else Run(root)
    assert run.finish() == (0, [])
    return survivors, passed


def outcome(study):
    client = connect(study.root)
    experiment = [client.get_experiment_by_name("kills").experiment_id]
    return {
        "leaderboard": [row | {"seconds": 0} for row in study.leaderboard()],
        "metrics of every epoch": [[epoch.metrics for epoch in cell.record.history] for cell in study.results().cells],
        "test scores": study.evaluation()["test"],
        "MLflow runs": sorted((run.info.run_name, run.info.status) for run in client.search_runs(experiment)),
        "models": [len(client.search_logged_models(experiment)), [v.tags["gate"] for v in study.registry().versions()]],
        "leftovers": [*study.root.rglob(".*.partial.*"), *Path("/tmp").glob(f"ns{identity(study.root)[:8]}*")],
    }


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    draw, folder = random.Random(int(sys.argv[1]) if sys.argv[1:] else 0), Path(tempfile.mkdtemp(prefix="kills"))
    print(f"The studies and their logs are in {folder}.")
    calm, killed = (
        neurosweep.Study.init(folder / name, recipe="quick", changes=SETTINGS) for name in ("calm", "killed")
    )
    survivors, passed = batter(killed.root, sorted(draw.sample(timeline(calm.root), KILLS)), draw)
    expected, found = outcome(calm), outcome(killed)
    for name in expected:
        print(f"{name}: {'the same' if found[name] == expected[name] else f'DIFFERENT: {found[name]}'}")
    print(f"processes left behind: {survivors}; interrupted runs that exited with 0: {passed}")
    sys.exit(found != expected or bool(survivors or passed))


if __name__ == "__main__":
    main()
