import pytest
import torch
from scipy import stats
from torch import nn

from neurosweep.models.config import INITIALIZERS, ModelConfig
from neurosweep.models.initializers import initialize
from neurosweep.models.network import build


def keras_distribution(name, fan_in, fan_out):
    family, shape = name.split("_")
    std = (2 / {"glorot": fan_in + fan_out, "he": fan_in}[family]) ** 0.5
    if shape == "uniform":
        return stats.uniform(-std * 3**0.5, 2 * std * 3**0.5)
    return stats.truncnorm(-2, 2, scale=std / stats.truncnorm(-2, 2).std())


@pytest.mark.parametrize("name", INITIALIZERS.entries)
@pytest.mark.parametrize(
    ("layer", "fan_in", "fan_out"),
    [
        (nn.Linear(400, 50), 400, 50),
        (nn.Conv2d(16, 48, 5), 400, 1200),
        (nn.Conv2d(1, 800, 5), 25, 20_000),
        (nn.Conv2d(800, 800, 5, groups=800), 20_000, 25),
    ],
    ids=["dense", "convolution", "grey input", "depthwise"],
)
def test_weights_follow_keras_distribution(name, layer, fan_in, fan_out):
    torch.manual_seed(0)
    initialize(layer, INITIALIZERS.load(name))
    weights, wanted = layer.weight.detach().flatten().numpy(), keras_distribution(name, fan_in, fan_out)
    assert stats.kstest(weights, wanted.cdf).pvalue > 0.001
    assert abs(weights).max() == pytest.approx(wanted.support()[1], 0.005)
    assert not layer.bias.any()


@pytest.mark.parametrize(("given", "used"), [(None, "glorot_uniform"), ("he_normal", "he_normal")])
def test_the_initializer_reaches_the_layer_that_is_sized_last(given, used):
    torch.manual_seed(0)
    dense = next(m for m in build(ModelConfig(initializer=given), 2, (96, 96)).modules() if isinstance(m, nn.Linear))
    assert stats.kstest(dense.weight.detach().flatten(), keras_distribution(used, 512, 256).cdf).pvalue > 0.001
