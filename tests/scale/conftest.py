"""Real servers, each on a loopback port of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from neurosweep.sweep.ray_internals import keep_off_the_network


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def wait(condition, process, log):
    deadline = time.monotonic() + 900
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.5)


@contextmanager
def started(command, log, ready=lambda: True, stop=signal.SIGKILL, **options):
    """Yields the process, with `until(condition)` to wait while it lives."""
    with log.open("w") as file:
        process = subprocess.Popen([*map(str, command)], stdout=file, stderr=file, start_new_session=True, **options)
    process.until = lambda condition: wait(condition, process, log)
    try:
        process.until(ready)
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, stop)
        process.wait()


@pytest.fixture
def stack(monkeypatch):
    """It unwinds while the environment is still the test's."""
    with ExitStack() as entered:
        yield entered


@pytest.fixture
def start(stack):
    return lambda *arguments, **options: stack.enter_context(started(*arguments, **options))


@pytest.fixture
def s3(start, tmp_path, monkeypatch):
    from pyarrow import fs

    port, log = free_port(), tmp_path / "s3.log"
    # Without these, S3 clients ask the cloud's metadata address for a region and credentials.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    start(command, log, lambda: "Running on" in log.read_text())
    options = {"endpoint_override": f"127.0.0.1:{port}", "scheme": "http", "region": "us-east-1"}
    files = fs.S3FileSystem(allow_bucket_creation=True, **options)
    files.create_dir("bucket")
    query = "&".join(f"{name}={value}" for name, value in options.items())
    return SimpleNamespace(uri=f"s3://bucket/sweeps?{query}", files=files, log=log)


@pytest.fixture
def postgres(stack, start, tmp_path):
    """A server that is up. `down()` stops it, and `up()` starts it again."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    folder, port, log = stack.enter_context(tempfile.TemporaryDirectory()), free_port(), tmp_path / "postgres.log"
    owner = {"cwd": folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})  # It refuses to run as root.
    if "user" in owner:
        shutil.chown(folder, "nobody")
    initdb = [programs / "initdb", "-D", "data", "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
    subprocess.run(initdb, check=True, capture_output=True, **owner)

    def up():
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        server = start(command, log, lambda: "ready to accept" in log.read_text(), signal.SIGINT, **owner)
        return lambda: (server.send_signal(signal.SIGINT), server.wait())

    return SimpleNamespace(uri=f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres", up=up, down=up())


@pytest.fixture
def mlflow_server(postgres, s3, start, tmp_path, monkeypatch):
    port, log = free_port(), tmp_path / "mlflow.log"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    stores = ["--backend-store-uri", postgres.uri, "--artifacts-destination", "s3://bucket/artifacts"]
    # With docker on its path, the server would call the daemon.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(sys.executable).parent)}
    start([*command, *stores], log, lambda: "Uvicorn running" in log.read_text(), env=environment, cwd=tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")


@pytest.fixture
def nodes(s3, stack, tmp_path, monkeypatch):
    """Two Ray nodes, each with one core and one declared GPU."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("WITNESS", str(tmp_path))
    scratch = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
    monkeypatch.setenv("TMPDIR", scratch)
    # Ray reads its token once in a process, so this one stays for later tests.
    os.environ.setdefault("RAY_AUTH_TOKEN", os.urandom(32).hex())
    from ray.cluster_utils import Cluster

    keep_off_the_network()
    cluster = Cluster()
    stack.callback(cluster.shutdown)
    cluster.add_node(num_cpus=1, num_gpus=1, include_dashboard=False)
    cluster.add_node(num_cpus=1, num_gpus=1)
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    return cluster
