"""A cell's own random generator and CUDA stream, which make its result independent of its pack."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


class CellContext:
    def __init__(self, device: torch.device) -> None:
        self.generator = torch.Generator(device)
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        if self.stream is not None:
            self.stream.wait_stream(torch.cuda.current_stream(device))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make the cell's generator the default one, since dropout in any library's network draws from that one."""
        if self.stream is None:
            torch.set_rng_state(self.generator.get_state())
            yield
            self.generator.set_state(torch.get_rng_state())
        else:
            torch.cuda.default_generators[self.stream.device.index].graphsafe_set_state(self.generator)
            with torch.cuda.stream(self.stream):
                yield

    def seed(self, seed: int) -> None:
        """Seed the cell's generator. Call it while the context is active."""
        (torch.default_generator if self.stream is None else self.generator).manual_seed(seed)
