import re
from urllib.error import URLError

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from neurosweep.errors import UserError
from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build
from neurosweep.models.weights import save_weights

SIZE = (80, 80)
IMAGES = torch.rand(2, 1, *SIZE, generator=torch.Generator().manual_seed(0))


def start(architecture, weights=None, classes=3, size=SIZE, **settings):
    config = ModelConfig(architecture=architecture, weights=weights and str(weights), **settings)
    return build(config, classes, size).eval()


def assert_same_logits(network, stock, last_layer):
    """The network's features, put through the stock model's last layer, give the stock model's logits."""
    colour = (IMAGES.repeat(1, 3, 1, 1) - 0.449) / 0.226
    torch.testing.assert_close(last_layer(network.embed(IMAGES)[1]), stock.eval()(colour), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("architecture", ["sepconv", "timm/test_resnet"])
def test_an_earlier_run_is_continued_and_its_head_replaced_for_other_classes(architecture, tmp_path):
    earlier, file = start(architecture), tmp_path / "run.safetensors"
    earlier.mean.fill_(0.3)
    save_weights(earlier.state_dict(), file)
    assert torch.equal(start(architecture, file)(IMAGES), earlier(IMAGES))
    logits, features = start(architecture, file, classes=5).embed(IMAGES)
    assert logits.shape == (2, 5)
    assert torch.equal(features, earlier.embed(IMAGES)[1])


@pytest.mark.parametrize("classes", [1000, 7, 0])
def test_timm_weights_come_from_a_file(classes, tmp_path):
    stock = timm.create_model("resnet10t", num_classes=classes)
    save_file(stock.state_dict(), tmp_path / "model.safetensors")
    assert_same_logits(start("timm/resnet10t", tmp_path / "model.safetensors"), stock, stock.fc)


def test_torchvisions_densenet_file_loads_despite_its_old_spelling(tmp_path):
    stock = torchvision.models.densenet121()
    state = {re.sub(r"(layer\d+\.(?:norm|conv))(\d)", r"\1.\2", k): v for k, v in stock.state_dict().items()}
    torch.save({k: v for k, v in state.items() if "num_batches" not in k}, tmp_path / "densenet.pth")
    assert_same_logits(start("torchvision/densenet121", tmp_path / "densenet.pth"), stock, stock.classifier)


def test_weights_come_from_the_hub():
    try:
        stock = timm.create_model("resnet18.a1_in1k", pretrained=True)
    except Exception as error:
        pytest.skip(f"the hub cannot be reached: {error}")
    assert_same_logits(start("timm/resnet18.a1_in1k", pretrained=True), stock, stock.fc)


@pytest.mark.parametrize(
    ("architecture", "download"),
    [
        ("timm/test_resnet", "timm.models._builder.load_state_dict_from_hf"),
        ("torchvision/squeezenet1_1", "torchvision.models._api.load_state_dict_from_url"),
    ],
)
def test_a_failed_download_is_an_error(architecture, download, monkeypatch):
    def offline(*args, weights_only, **options):
        assert weights_only
        raise URLError("no route")

    monkeypatch.setattr(download, offline)
    with pytest.raises(UserError, match=r"could not be fetched.*no route.*model\.weights"):
        start(architecture, pretrained=True)


@pytest.mark.parametrize("architecture", ["sepconv", "timm/test_resnet", "torchvision/squeezenet1_1"])
def test_another_networks_weights_are_refused(architecture, tmp_path):
    save_weights(start("lenet").state_dict(), tmp_path / "run.safetensors")
    save_file({"fc.weight": torch.zeros(4, 4)}, tmp_path / "stock.safetensors")
    for file in tmp_path.iterdir():
        with pytest.raises(UserError, match="do not fit"):
            start(architecture, file)


def test_weights_for_another_size_are_refused(tmp_path):
    save_weights(start("lenet").state_dict(), tmp_path / "run.safetensors")
    with pytest.raises(UserError, match=r"preprocess\.size"):
        start("lenet", tmp_path / "run.safetensors", size=(96, 96))


def test_a_file_of_anything_but_tensors_is_refused_without_being_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Marker()}, tmp_path / "objects.pth")
    for name, content in (("page.pth", b"<html>"), ("page.safetensors", b"<html>"), ("empty.pth", b"")):
        (tmp_path / name).write_bytes(content)
    for file in list(tmp_path.iterdir()):
        with pytest.raises(UserError, match="not a state dict"):
            start("timm/test_resnet", file)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UserError, match="no file"):
        start("sepconv", tmp_path / "absent.safetensors")


def test_a_stored_model_is_rebuilt_without_its_starting_weights():
    config = ModelConfig(architecture="timm/test_resnet", weights="gone.safetensors", pretrained=True)
    assert build(config, 3, SIZE, load_weights=False)(IMAGES).shape == (2, 3)
    assert {"initializer", "pretrained"} <= config.inert()


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_freezing_five_blocks_leaves_densenets_last_two_dense_blocks(library):
    network = start(f"{library}/densenet121")
    for block in network.blocks()[:5]:
        for module in block:
            module.requires_grad_(False)
    names = [name.removeprefix("body.model.features.") for name, p in network.named_parameters() if p.requires_grad]
    assert {name.split(".")[0] for name in names} == {"denseblock3", "transition3", "denseblock4", "norm5", "head"}


def test_convmixer_has_a_block_for_each_mixer():
    kinds = [[type(module).__name__ for module in block] for block in start("convmixer", width=8).blocks()]
    assert kinds == [["Sequential"], *[["MixerBlock"]] * 8, ["Linear"]]
