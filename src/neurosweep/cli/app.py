"""The `neurosweep` command: which subcommands there are, and the one place where errors are printed."""

import atexit
import gc
import io
import logging
import os
import signal
import sys

import typer
from tqdm import tqdm

from neurosweep.cli import audit, drift, models, registry, results, scans, serve, study
from neurosweep.errors import UserError
from neurosweep.progress import log

app = typer.Typer(
    help="From a folder of brain MRI to a served, monitored classifier whose score holds on new patients.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120, "help_option_names": ["-h", "--help"]},
)
for command in (
    study.demo,
    study.init,
    study.add,
    study.run,
    study.recipes,
    models.models,
    audit.audit,
    scans.preprocess,
    results.leaderboard,
    results.report,
    results.ui,
    registry.register,
    registry.promote,
    registry.rollback,
    scans.predict,
    scans.evaluate,
    serve.serve,
    drift.drift,
):
    app.command()(command)
app.command(hidden=True)(study.stage)
app.command(hidden=True)(study.check_models)


class _AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), sys.stderr)


def main() -> None:
    """Run the command line, and print any UserError as one message."""
    if sys.getfilesystemencoding() != "utf-8":
        # In such a locale Python cannot open the files that a manifest names.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    # Full collections walk every object of the large libraries, again and again while they load and once more at exit.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers, log.propagate = [_AboveProgress()], False
    log.setLevel(logging.INFO)
    # A scheduler's SIGTERM gets the same orderly exit as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
