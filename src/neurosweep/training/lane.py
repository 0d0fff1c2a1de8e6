"""What keeps the cells of a pack apart: a random generator each and, on a GPU, a stream."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


class Lane:
    def __init__(self, device: torch.device) -> None:
        self.generator = torch.Generator(device)
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        if self.stream is not None:
            self.stream.wait_stream(torch.cuda.current_stream(device))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Stand in for the default generator, since dropout in any library's network draws from that one."""
        if self.stream is None:
            torch.set_rng_state(self.generator.get_state())
            yield
            self.generator.set_state(torch.get_rng_state())
        else:
            torch.cuda.default_generators[self.stream.device.index].graphsafe_set_state(self.generator)
            with torch.cuda.stream(self.stream):
                yield

    def seed(self, seed: int) -> None:
        """Restart the generator that stands in. Call it while the lane is active."""
        (torch.default_generator if self.stream is None else self.generator).manual_seed(seed)
