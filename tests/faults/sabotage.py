"""A user's module whose optimizers misbehave on request. Tests copy it into a study."""

import os
import resource
import signal
import time
from pathlib import Path

from neurosweep.training.optimizers import adam

HERE = Path(__file__).parent


def _after_each_step(act):
    def optimizer(parameters, rate, config):
        made = adam(parameters, rate, config)
        made.register_step_post_hook(lambda *_: act(int(made.state[parameters[0]]["step"]), parameters))
        return made

    return optimizer


def hold(at):
    """Wait to be killed, if the file `hold` names this moment."""
    if (HERE / "hold").exists() and (HERE / "hold").read_text() == str(at):
        (HERE / "hold").write_text(f"held by {os.getpid()}")
        time.sleep(3600)


@_after_each_step
def steady(step, parameters):
    with (HERE / "steps").open("a") as steps:
        print(step, file=steps)
    hold(step)


@_after_each_step
def raises(step, parameters):
    raise ArithmeticError("no more")


@_after_each_step
def diverges(step, parameters):
    parameters[-1].data.fill_(float("nan"))


@_after_each_step
def crashes(step, parameters):
    os.kill(os.getpid(), signal.SIGKILL)


@_after_each_step
def fills_the_disk(step, parameters):
    if step == 40 and (HERE / "full").exists():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
