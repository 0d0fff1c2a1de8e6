"""Capturing the whole step as a CUDA graph, checked against eager steps."""

from collections.abc import Callable

import torch
from torch import Tensor

from neurosweep.progress import log
from neurosweep.training.context import CellContext
from neurosweep.training.step import Stepper

Replay = Callable[[], None]


def record_graph(step: Replay) -> Replay:
    """Capture one step, and return the function that replays it."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    return graph.replay


def capture(stepper: Stepper, context: CellContext, record: Callable[[Replay], Replay] = record_graph) -> Replay | None:
    """A replay of the full-batch step, or None if it does not learn what eager steps learn.

    The eager steps are also the warm-up that capture needs. Network and optimizer are left as they were found.
    """
    steps = min(3, len(stepper.rows) // stepper.train.batch)
    if not steps:
        return None
    fresh = not stepper.optimizer.state
    saved = {key: tensor.clone() for key, tensor in _state(stepper).items()}

    def eager() -> None:
        stepper.step(stepper.train.batch)

    def rehearse(step: Replay) -> Tensor:
        context.seed(0)
        stepper.start(torch.arange(len(stepper.rows)), stepper.train.rate)
        losses = []
        for _ in range(steps):
            step()
            losses.append(stepper.totals[0].clone())
        # In place, since the graph holds these addresses. State that the first step made goes back to its start value.
        for key, tensor in _state(stepper).items():
            tensor.copy_(saved.get(key, torch.tensor(key[1] == "mu_product")))
        return torch.stack(losses)

    expected = rehearse(eager)
    replay = record(eager)
    if torch.allclose(rehearse(replay), expected, rtol=0.01):
        return replay
    log.warning("A captured step gave other losses than eager steps, so this cell trains without a graph.")
    if fresh:
        stepper.new_optimizer()
    return None


def _state(stepper: Stepper) -> dict[tuple[int, str], Tensor]:
    state = {(0, name): tensor for name, tensor in stepper.network.state_dict().items()}
    for parameter, entries in stepper.optimizer.state.items():
        state |= {(id(parameter), name): value for name, value in entries.items() if torch.is_tensor(value)}
    return state
