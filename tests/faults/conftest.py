import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import neurosweep
from neurosweep.training.record import Record


@pytest.fixture
def moved(study):
    """The study under a name that URIs and shells stumble over, with `sabotage.py` in it."""
    root = study.root.rename(study.root.with_name("étude 50%41 #1?"))
    shutil.copy(Path(__file__).with_name("sabotage.py"), root)
    return neurosweep.Study(root)


@pytest.fixture(scope="session")
def left_alone(tmp_path_factory):
    """Trains a job from its start in this process, and gives the metrics of each epoch."""

    def train(job, images):
        import torch

        from neurosweep.training.pack import train_pack
        from neurosweep.training.rows import load_images

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        job = replace(
            job, train=job.train.model_copy(update={"optimizer": "adam"}), folder=tmp_path_factory.mktemp("c")
        )
        train_pack([job], load_images(images, torch.device("cpu")))
        torch.set_num_threads(threads)
        return [epoch.metrics for epoch in Record.read(job.folder).history]

    return train


class Running:
    """A command in the study's folder, in a process group of its own, as a terminal starts it."""

    def __init__(self, root, *command, **environment):
        self.root, self.log, self.started = root, root.parent / "run.log", []
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=root,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell has its background jobs ignore Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def until(self, condition):
        deadline = time.monotonic() + 600
        while not (found := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.2)
        return found

    def held(self):
        """Wait for the moment named in `hold`. Returns the process that stands still."""

        def holder():
            assert self.process.poll() is None, self.log.read_text()
            return (self.root / "hold").read_text().partition("held by ")[2]

        process = psutil.Process(int(self.until(holder)))
        self.started += psutil.Process(self.process.pid).children(recursive=True)
        return process

    def alive(self):
        found = []
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        return found

    def ended(self):
        """The exit status, once all that it had started is gone too."""
        status = self.process.wait(600)
        self.until(lambda: not self.alive())
        assert "Traceback" not in self.log.read_text()
        return status


@pytest.fixture
def start():
    runs = []
    yield lambda *arguments, **environment: runs.append(Running(*arguments, **environment)) or runs[-1]
    for run in runs:
        for process in run.process, *run.alive():
            process.kill()
