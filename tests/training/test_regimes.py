import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from neurosweep.errors import UserError
from neurosweep.models.network import build
from neurosweep.training.augment import DRAWS, augment
from neurosweep.training.config import AugmentConfig, TrainConfig
from neurosweep.training.forest import forest_logits, read_forest
from neurosweep.training.heads import logistic
from neurosweep.training.pack import train_pack
from neurosweep.training.record import FOREST, WEIGHTS, Epoch, Record, logits_file
from neurosweep.training.rows import Rows
from neurosweep.training.schedule import next_phase, next_rate

MIXER = {"architecture": "convmixer", "width": 8}


def history(*losses):
    return [Epoch(phase=0, best=False, time=0, seconds=0, metrics={"val.loss": loss}) for loss in losses]


@pytest.mark.parametrize("schedule", ["cosine", "plateau"])
def test_rates_follow_torchs_schedulers(schedule):
    losses = [5, 4, 4.5, 4.2, 4.1, 3, 3.5, 3.4, 3.3, 3.2, 3.1, 2]
    config = TrainConfig(rate=0.1, epochs=12, schedule=schedule, plateau_patience=2, plateau_factor=0.5)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 12)
    # torch waits one epoch longer than Keras does for the same patience.
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)
    for done, loss in enumerate(losses):
        assert next_rate(config, history(*losses[:done]), 0) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        cosine.step() if schedule == "cosine" else plateau.step(loss)


def test_early_stopping_waits_its_patience():
    config = TrainConfig(patience=2)
    assert next_phase(config, history(3, 2, 2.5, 1, 1.5)) == 0
    assert next_phase(config, history(3, 2, 2.5, 1, 1.5, 1.2)) is None


def changed_blocks(cell, start):
    network = build(cell.model, 3, (76, 76), load_weights=False)
    before, after = load_file(start), load_file(cell.folder / WEIGHTS)
    names = {module: name for name, module in network.named_modules()}
    return [
        any(not torch.equal(before[key], after[key]) for key in before for m in block if key.startswith(names[m] + "."))
        for block in network.blocks()
    ]


def test_frozen_blocks_keep_their_weights_and_statistics(job, images):
    first = job("first", model=MIXER, epochs=1)
    train_pack([first], images)
    loaded = MIXER | {"weights": str(first.folder / WEIGHTS)}
    frozen, top = (
        job("frozen", loaded, epochs=1, freeze=3),
        job("top", loaded, epochs=0, blockwise=1, blockwise_epochs=1),
    )
    train_pack([frozen, top], images)
    assert changed_blocks(frozen, first.folder / WEIGHTS) == [False] * 3 + [True] * 7
    assert changed_blocks(top, first.folder / WEIGHTS) == [False] * 8 + [True] * 2
    with pytest.raises(UserError, match=r"train\.freeze can be at most 9"):
        train_pack([job("all", loaded, freeze=10)], images)


def test_blockwise_tuning_then_a_forest_that_predicts_from_the_kept_network(job, images, plan):
    cell = job(model=MIXER, epochs=2, blockwise=2, blockwise_epochs=1, head="forest", trees=10)
    train_pack([cell], images)
    record = Record.read(cell.folder)
    assert [epoch.phase for epoch in record.history] == [0, 0, 1, 2, -1]
    network = build(cell.model, 3, (76, 76)).eval()
    network.load_state_dict(load_file(cell.folder / WEIGHTS))
    features = network.embed(images[36:, None] / 255)[1].detach().numpy()
    stored = np.load(logits_file(cell.folder, record.best_epoch))["validation"]
    np.testing.assert_allclose(forest_logits(read_forest(cell.folder / FOREST), features), stored, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_head_is_scikit_learns(job, images, plan, classes):
    cell = job(model={"architecture": "pixels"}, epochs=0, head="logistic", penalty=5)
    rows = Rows.of(plan[plan["label"] < classes], images)
    network = build(cell.model, classes, (76, 76)).eval()
    features = network.embed(rows.pixels(slice(None)))[1].numpy()
    logistic(network, features, rows, cell.train, 0)
    scaled = (features - features.mean(0)) / np.sqrt((features.var(0) + features.var(0).mean()) / 2)
    expected = LogisticRegression(C=1 / (5 * len(rows))).fit(scaled, rows.label, rows.loss_weight).predict_proba(scaled)
    np.testing.assert_allclose(network(rows.pixels(slice(None))).softmax(1).detach(), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "draw", "expected"),
    [
        ({"rotation": 20}, 1, lambda image: ndimage.rotate(image, 20, reshape=False, order=1)),
        ({"flip_horizontal": True}, -1, np.fliplr),
        ({"flip_vertical": True}, -1, np.flipud),
        ({"flip_horizontal": True, "flip_vertical": True}, 1, lambda image: image),
        ({"shift": 0.1}, -1, lambda image: ndimage.shift(image, (4, 6), order=1)),
        ({"brightness": 0.2}, -1, lambda image: image * 0.8),
        ({"zoom": 0.5}, -1, lambda image: ndimage.affine_transform(image, [0.5, 0.5], (9.75, 14.75), order=1)),
        ({"shear": 0.2}, 1, lambda image: ndimage.affine_transform(image, [[1, 0], [0.2, 1]], (0, -3.9), order=1)),
    ],
)
def test_augmentation_matches_scipy_on_an_oblong_image(settings, draw, expected):
    image = np.zeros((40, 60), np.float32)
    image[12:22, 20:45], image[22:28, 20:26] = 1, 0.5
    moved = augment(torch.tensor(image)[None, None], torch.full((DRAWS, 1), float(draw)), AugmentConfig(**settings))
    np.testing.assert_allclose(moved[0, 0], expected(image), atol=1e-4)
