import io
import os
import re
import shutil
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import psutil
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.frames import read_csv
from neurosweep.service.app import create_app
from neurosweep.service.config import ServeConfig
from neurosweep.service.service import Service


@pytest.fixture(scope="session")
def bundle(trained):
    return trained.model()


@pytest.fixture(scope="session")
def scans(trained, tmp_path_factory):
    """The slice files of 60 new people, simulated as the study's were."""
    out = tmp_path_factory.mktemp("scans") / "new"
    simulate(SimulateConfig(**trained.params.simulate.model_dump() | {"subjects": 60, "seed": 7}), out)
    files = defaultdict(list)
    for row in read_csv(out / "labels.csv").itertuples():
        files[row.subject].append(out / row.path)
    people = sorted(files)
    return [files[people[n]] for n in np.random.default_rng(0).permutation(len(people))]


@pytest.fixture(scope="session")
def form():
    """Files as a multipart upload of PNGs, optionally after a change to their pixels."""

    def make(files, change=lambda pixels: pixels):
        parts = []
        for file in files:
            pixels = change(np.asarray(Image.open(file), float)).clip(0, 255).round().astype(np.uint8)
            Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
            parts.append(("file", (file.name, content.getvalue())))
        return parts

    return make


@pytest.fixture
def connect(bundle, tmp_path):
    """Starts the app in this process, on the champion's bundle."""
    with ExitStack() as running:

        def start(**settings):
            service = Service(bundle.folder, "champion", ServeConfig(tmp_path / "state", **settings))
            client = running.enter_context(TestClient(create_app(service), "http://127.0.0.1"))
            client.service = service
            return client

        yield start


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture(scope="session")
def until():
    """Waits for a condition, and returns its value."""

    def wait(condition, seconds=120):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            try:
                if value := condition():
                    return value
            except httpx.TransportError:
                pass
            time.sleep(0.1)
        pytest.fail("It never happened.")

    return wait


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Runs a server's command. Yields the process, whose `log` is the file with its output."""

    @contextmanager
    def start(*command, **options):
        log = tmp_path_factory.mktemp("log") / "log.txt"
        with log.open("w") as output:
            process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
        process.log = log
        try:
            yield process
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.terminate()
            process.wait()
            for child in psutil.wait_procs(family, timeout=1)[1]:
                child.kill()

    return start


@pytest.fixture(scope="session")
def serve(launch, until):
    """Runs `neurosweep serve`. Yields a client for it."""

    @contextmanager
    def start(*arguments, **options):
        with launch("neurosweep", "serve", "--port", 0, *arguments, **options) as process:
            until(lambda: process.poll() is not None or "Serving" in process.log.read_text())
            address = re.search(r"Serving .* at (http://\S+)", process.log.read_text())
            assert address, process.log.read_text()
            with httpx.Client(base_url=address[1], timeout=120, trust_env=False) as client:
                client.log = process.log
                yield client
        assert process.returncode == 0
        assert "Traceback" not in process.log.read_text()

    return start


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def program():
    """The path of a system program. Without it a test skips, except in CI."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find
