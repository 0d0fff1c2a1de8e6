"""Starting the server."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from neurosweep.errors import UserError
from neurosweep.progress import log
from neurosweep.service.app import create_app
from neurosweep.service.config import ServeConfig
from neurosweep.service.service import Service
from neurosweep.tracking.registry import Registry
from neurosweep.tracking.runs import OUTAGES


def run(source: Registry | Path, alias: str, config: ServeConfig) -> None:
    """Serve a bundle's folder, or an alias in a registry, until a signal comes. Requests under way are finished."""
    # MLflow would wait two minutes before it reports a registry that has stopped answering.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        try:
            listener.bind((config.host, config.port))
        except OSError as error:
            raise UserError(f"Port {config.port} of {config.host} cannot be used ({error}). Choose another.") from None
        try:
            service = Service(source, alias, config)
        except OUTAGES as error:
            raise UserError(f"The registry gave no answer: {error}") from None
        listener.listen(2048)
        host = f"[{config.host}]" if family == socket.AF_INET6 else config.host
        log.info(f"Serving version {service.follower.model.version} at http://{host}:{listener.getsockname()[1]}")
        # An access log would hold scan ids.
        settings = uvicorn.Config(
            create_app(service), log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=60
        )
        # Each worker has a core; BLAS threads on top of that would only spin.
        with threadpool_limits(1, "blas"), suppress(KeyboardInterrupt):
            uvicorn.Server(settings).run([listener])
