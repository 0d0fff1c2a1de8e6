"""Dividing a network into the blocks that fine-tuning freezes one by one."""

from collections.abc import Iterator

from torch import nn

# What timm and torchvision call a module that only holds a run of blocks.
_CONTAINERS = {"model", "features", "blocks", "stages", "layers", "encoder", "trunk_output", "classifier"}


def find_blocks(body: nn.Module) -> list[list[nn.Module]]:
    """The body's children that have parameters, input first. A lone normalisation layer joins the block before it."""
    blocks: list[list[nn.Module]] = []
    for part in _parts(body):
        if blocks and all(parameter.ndim < 2 for parameter in part.parameters()):
            blocks[-1].append(part)
        elif list(part.parameters()):
            blocks.append([part])
    # Class tokens and position embeddings belong to no child.
    held = {parameter for block in blocks for part in block for parameter in part.parameters()}
    if loose := [parameter for parameter in body.parameters() if parameter not in held]:
        blocks[:1] = [[*(blocks[0] if blocks else []), nn.ParameterList(loose)]]
    return blocks


def _parts(module: nn.Module) -> Iterator[nn.Module]:
    for name, child in module.named_children():
        if name in _CONTAINERS and list(child.children()):
            yield from _parts(child)
        elif child.state_dict():
            yield child
