from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.ndimage import center_of_mass
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from neurosweep.errors import UserError
from neurosweep.evaluation.calibration import Calibration
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.inference.assemble import assemble
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card, Member
from neurosweep.inference.explain import explain, methods, overlay
from neurosweep.inference.explain_gradcam import gradcam
from neurosweep.models.config import ARCHITECTURES, ModelConfig
from neurosweep.models.network import build
from neurosweep.models.weights import save_weights
from neurosweep.training.forest import write_forest
from neurosweep.training.record import FOREST, WEIGHTS

SIZE = (80, 96)
PLACES = np.array([(28, 32), (28, 64), (52, 32), (52, 64)])
RADIUS = 8
LIBRARY = ["timm/test_resnet", "timm/test_vit"]


def heads(labels, seed=0):
    """Noisy ellipses. The i-th has a bright disc at PLACES[i % 4] if its label is 1."""
    y, x = np.indices(SIZE)
    inside = np.hypot(y / 36 - 1.1, x / 44 - 1.1) < 1
    images = inside * np.random.default_rng(seed).normal(100, 10, (len(labels), *SIZE))
    for index in np.flatnonzero(labels):
        row, column = PLACES[index % 4]
        images[index][np.hypot(y - row, x - column) < RADIUS] += 120
    return images.clip(0, 255).astype(np.uint8)


LABELS = np.repeat([0, 1], 4)
ILL = heads(np.ones(4), seed=999)


def tensor(images):
    return torch.tensor(images[:, None]) / 255


def train(architecture, folder, forest=False):
    torch.manual_seed(0)
    config = ModelConfig(architecture=architecture, width=16, dropout=0)
    network = build(config, 2, SIZE)
    network.mean.fill_(0.3)
    network.std.fill_(0.2)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for step in range(200):
        loss = nn.functional.cross_entropy(network(tensor(heads(LABELS, step))), torch.tensor(LABELS))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if loss < 0.05 and step >= 40:
            break
    save_weights(network.state_dict(), folder / WEIGHTS)
    if forest:
        labels = np.tile(LABELS, 8)
        features = network.eval().embed(tensor(heads(labels)))[1].detach()
        write_forest(RandomForestClassifier(30, random_state=0).fit(features, labels), folder / FOREST)
    return Member(model=config, forest=forest), folder


@pytest.fixture(scope="module")
def bundle_of(tmp_path_factory):
    trained = {}

    def bundle(*architectures, forest=False):
        for name in architectures:
            if (name, forest) not in trained:
                trained[name, forest] = train(name, tmp_path_factory.mktemp("cell"), forest)
        members, cells = zip(*(trained[name, forest] for name in architectures), strict=True)
        even = Calibration(temperature=1, offsets=[0, 0], prevalence=[0.5, 0.5])
        card = Card(
            name="lesions",
            classes=["healthy", "ill"],
            preprocess=PreprocessConfig(size=SIZE),
            members=members,
            calibration={"scan": even, "slice": even},
        )
        folder = tmp_path_factory.mktemp("bundle")
        assemble(card, cells, [], folder)
        return Bundle(folder, threads=1, complete=False)

    return bundle


def misses(heat):
    """How far each map's peak lies from the centre of its lesion. A flat top counts by its middle."""
    peaks = [np.argwhere(one > 0.99).mean(0) for one in heat]
    return np.hypot(*(peaks - PLACES[: len(heat)]).T)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES.entries, *LIBRARY])
def test_occlusion_peaks_on_the_lesion(bundle_of, architecture):
    heat = explain(bundle_of(architecture), ILL[:3], 1, "occlusion")
    assert heat.shape == (3, *SIZE)
    assert heat.min() >= 0
    np.testing.assert_allclose(heat.max((1, 2)), 1)
    assert misses(heat).max() < RADIUS + 2


# At this size each of ConvMixer's cells sees the whole head, so its map is checked by formula below.
@pytest.mark.parametrize("architecture", sorted({*ARCHITECTURES.entries, *LIBRARY} - {"pixels", "tissue", "convmixer"}))
def test_gradcam_peaks_within_a_cell_of_the_lesion(bundle_of, architecture):
    assert misses(explain(bundle_of(architecture), ILL, 1)).max() < 16


@pytest.mark.parametrize(
    ("architecture", "layer", "formula"),
    [("convmixer", "8", "nchw,c->nhw"), ("timm/swin_tiny_patch4_window7_224", "model.norm", "nhwc,c->nhw")],
)
def test_gradcam_before_global_pooling_is_the_class_activation_map(architecture, layer, formula):
    network = build(ModelConfig(architecture=architecture, width=16), 3, (128, 160)).eval()
    slices = np.random.default_rng(0).integers(0, 256, (2, 128, 160), np.uint8)
    maps = []
    with network.body.get_submodule(layer).register_forward_hook(lambda *hooked: maps.append(hooked[2])):
        network(tensor(slices))
    weighted = torch.einsum(formula, maps[0], network.head.weight[2]).detach()
    wanted = nn.functional.interpolate(weighted[:, None], (128, 160), mode="bilinear")[:, 0].numpy()
    found = gradcam(network, slices, lambda logits: logits[:, 2])
    np.testing.assert_allclose(found, wanted, atol=1e-3 * abs(wanted).max())


@pytest.mark.parametrize("size", [(224, 224), (140, 171)])
def test_gradcam_of_an_unpadded_network_is_centred_on_what_its_cells_see(size):
    network = build(ModelConfig(width=1), 2, size).eval()
    for name, parameter in network.named_parameters():
        parameter.data.fill_(0 if name.endswith("bias") else 0.05)
    slices = np.zeros((1, *size), np.uint8)
    slices[0, 66:68, 77:79] = 255
    (heat,) = gradcam(network, slices, lambda logits: logits[:, 0])
    np.testing.assert_allclose(center_of_mass(heat), (66.5, 77.5), atol=1.5)


def test_a_forest_is_explained_by_occlusion_only(bundle_of):
    bundle = bundle_of("lenet", forest=True)
    assert misses(explain(bundle, ILL, 1)).max() < RADIUS + 2
    with pytest.raises(UserError, match="Use occlusion"):
        explain(bundle, ILL, 1, "gradcam")
    assert methods(bundle_of("pixels")) == ("occlusion",)


def test_the_other_class_is_not_explained_by_the_lesion(bundle_of):
    heat = explain(bundle_of("lenet"), ILL, 0, "occlusion")
    assert heat[range(4), *PLACES.T].max() == 0


def test_an_ensemble_averages_its_members(bundle_of):
    mean = np.mean([gradcam_of(bundle_of(name)) for name in ("lenet", "sepconv")], axis=0)
    np.testing.assert_allclose(gradcam_of(bundle_of("lenet", "sepconv")), mean / mean.max(), atol=1e-5)


def gradcam_of(bundle):
    return explain(bundle, ILL[:1], 1, "gradcam")


def test_threads_get_their_own_maps(bundle_of):
    bundle = bundle_of("sepconv")
    with ThreadPoolExecutor(4) as pool:
        maps = list(pool.map(lambda pixels: explain(bundle, pixels[None], 1)[0], [*ILL] * 3))
    np.testing.assert_allclose(maps, [*explain(bundle, ILL, 1)] * 3, atol=1e-4)


def test_a_black_slice_has_nothing_to_occlude(bundle_of):
    assert not explain(bundle_of("lenet"), np.zeros((1, *SIZE), np.uint8), 1, "occlusion").any()


def test_the_overlay_colours_only_the_heat():
    picture = np.array(overlay(np.full((1, 2), 100, np.uint8), np.array([[0.0, 1.0]])))
    np.testing.assert_allclose(picture[0], [(100, 100, 100), (203, 203, 33)], atol=2)
