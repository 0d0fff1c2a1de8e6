import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from neurosweep.errors import UserError
from neurosweep.models.config import ARCHITECTURES, POOLINGS, ModelConfig
from neurosweep.models.cost import cost
from neurosweep.models.export import export_onnx
from neurosweep.models.layers import pooled
from neurosweep.models.network import build
from neurosweep.models.pooling import AreaPool

SIZE = (80, 96)
IMAGES = torch.rand(5, 1, *SIZE, generator=torch.Generator().manual_seed(0))
EVERY_KIND = [*ARCHITECTURES.entries, "timm/test_resnet", "timm/test_vit", "torchvision/squeezenet1_1"]


def small(architecture, **settings):
    torch.manual_seed(0)
    return build(ModelConfig(**{"architecture": architecture, "width": 16} | settings), 3, SIZE)


@pytest.mark.parametrize(
    ("architecture", "channels", "published"),
    [("sepconv", 3, 3_305_221), ("sepconv", 1, 3_304_421), ("plainconv", 3, 3_548_581)],
)
def test_parameters_are_the_published_ones(architecture, channels, published):
    assert cost(ModelConfig(architecture=architecture, channels=channels), 5, (224, 224))["parameters"] == published


def test_the_hybrids_convolutions_have_the_published_parameters():
    layers = [layer for layer in small("hybrid", channels=3).modules() if isinstance(layer, nn.Conv2d)]
    assert sum(p.numel() for layer in layers for p in layer.parameters()) == 1_445_714


def test_convmixer_has_the_published_size():
    assert round(cost(ModelConfig(architecture="convmixer"), 4, (14, 14))["parameters"], -5) == 1_900_000


def test_flops_count_two_for_each_multiply_add():
    adds = 28**2 * 6 * 25 + 10**2 * 16 * 6 * 25 + 400 * 120 + 120 * 84 + 84 * 10
    assert cost(ModelConfig(architecture="lenet"), 10, (32, 32)) == {"parameters": 61_706, "flops": 2 * adds}


def test_flops_agree_with_torchvisions_table():
    from torchvision.models import ResNet18_Weights

    published = ResNet18_Weights.DEFAULT.meta
    found = cost(ModelConfig(architecture="torchvision/resnet18", pretrained=True), 1000, (224, 224))
    assert found == {"parameters": published["num_params"], "flops": pytest.approx(2e9 * published["_ops"], 1e-3)}


@pytest.mark.parametrize("architecture", EVERY_KIND)
def test_every_parameter_has_a_gradient_and_lies_in_one_block(architecture):
    network = small(architecture)
    network(IMAGES).square().sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
    held = [id(p) for block in network.blocks() for module in block for p in module.parameters()]
    assert sorted(held) == sorted(map(id, network.parameters()))
    assert network.blocks()[-1] == [network.head]


@pytest.mark.parametrize("architecture", EVERY_KIND)
def test_onnx_gives_torchs_answer_at_any_batch_size(architecture, tmp_path):
    network = small(architecture)
    network.mean.fill_(0.4)
    network.std.fill_(0.2)
    export_onnx(network, SIZE, tmp_path / "model.onnx")
    assert network.training
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for images in (IMAGES[:1], IMAGES):
        logits, features = session.run(["logits", "features"], {"images": images.numpy()})
        with torch.no_grad():
            np.testing.assert_allclose(logits, network.eval()(images), atol=1e-4)
            np.testing.assert_allclose(logits, network.head(torch.from_numpy(features)), atol=1e-4)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES.entries, "timm/test_resnet"])
@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("initializer", ("he_normal", "glorot_uniform")),
        ("pooling", ("max", "average")),
        ("dropout", (0, 0.3)),
        ("width", (8, 16)),
        ("channels", (1, 3)),
    ],
)
def test_a_setting_is_inert_exactly_when_it_changes_nothing(architecture, field, values):
    first, second = (small(architecture, **{field: value})(IMAGES[:2]) for value in values)
    assert torch.equal(first, second) == (field in ModelConfig(architecture=architecture).inert())


@pytest.mark.parametrize("pooling", POOLINGS.entries)
@pytest.mark.parametrize("stage", [0, 1])
def test_a_stage_equals_convolution_then_activation_then_pooling(pooling, stage):
    convolution = nn.Conv2d(1, 4, 3)
    maximum = pooling == "max" or (pooling == "alternating" and stage == 0)
    wanted = (nn.MaxPool2d if maximum else nn.AvgPool2d)(2)(convolution(IMAGES).relu())
    found = pooled(convolution, nn.ReLU(inplace=True), pooling, stage)(IMAGES)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(maps.sum(), convolution.weight) for maps in (found, wanted)))


@pytest.mark.parametrize("size", [(24, 24), (7, 6), (100, 96)])
def test_area_pooling_is_adaptive_average_pooling(size):
    torch.testing.assert_close(AreaPool(size)(IMAGES), nn.AdaptiveAvgPool2d(size)(IMAGES))


def test_too_small_an_image_names_the_least_size():
    with pytest.raises(UserError, match=r"75×200.*at least 76×76"):
        build(ModelConfig(), 2, (75, 200))
    assert build(ModelConfig(), 2, (76, 76))(torch.zeros(1, 1, 76, 76)).shape == (1, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "sepcon"}, "Closest: 'sepconv'"),
        ({"architecture": "timm/resnet18x"}, "timm has no model"),
        ({"architecture": "timm/resnet18.a1-in1k"}, "Closest: 'resnet18.a1_in1k'"),
        ({"architecture": "torchvision/vgg-19"}, "Closest: 'vgg19'"),
        ({"architecture": "no_such_module:net"}, "cannot be imported"),
        ({"pooling": "avg"}, "Closest: 'average'"),
        ({"initializer": "he"}, "Choose from glorot_normal"),
        ({"pretrained": True}, "no published weights"),
    ],
)
def test_a_wrong_setting_is_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        build(ModelConfig(**settings), 2, SIZE)


@pytest.fixture
def own_models(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "from torch import nn\n"
        "class Rows(nn.Sequential):\n"
        "    def __init__(self, config, size): super().__init__(nn.Conv2d(1, 2, (1, size[1])))\n"
        "    def forward(self, x): return self[0](x).view(len(x), -1)\n"
        "def maps(config, size): return nn.Conv2d(1, 2, 3)\n"
        "class Moody(nn.Module):\n"
        "    def __init__(self, config, size): super().__init__()\n"
        "    def forward(self, x): return x.mean(3).flatten(1) + (1 if len(x) == 2 else 0)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_a_users_model_gets_a_head(own_models):
    network = small("own_models:Rows")
    assert (network.head.in_features, network(IMAGES).shape, len(network.blocks())) == (160, (5, 3), 2)
    with pytest.raises(UserError, match=r"features, \(images, D\)"):
        small("own_models:maps")


def test_a_graph_that_differs_from_the_network_is_not_written(own_models, tmp_path):
    with pytest.raises(UserError, match="different logits"):
        export_onnx(small("own_models:Moody"), SIZE, tmp_path / "out" / "model.onnx")
    assert not list((tmp_path / "out").iterdir())


def test_only_what_is_needed_is_imported():
    script = """
import sys
from neurosweep.models.config import ModelConfig
ModelConfig(architecture="timm/resnet18").inert()
assert not {"torch", "numpy"} & set(sys.modules)
from neurosweep.models.network import build
build(ModelConfig(), 2, (80, 80))
assert not {"timm", "torchvision", "ray", "mlflow", "dvc"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
