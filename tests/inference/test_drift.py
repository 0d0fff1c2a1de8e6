import numpy as np
import PIL.Image
import pytest
from scipy import ndimage, stats
from skimage.measure import moments_central

from neurosweep.imaging.image import Image
from neurosweep.inference.drift.comparison import compare
from neurosweep.inference.drift.fitting import sample
from neurosweep.inference.drift.statistics import STATISTICS, statistics

ROWS, COLUMNS = np.indices((200, 160))
OVAL = 0.6 * (((ROWS - 100) / 70) ** 2 + ((COLUMNS - 80) / 40) ** 2 < 1)


def measured(values):
    return dict(zip(STATISTICS, statistics(Image(np.float32(values))), strict=True))


def signals(rng, count, slices=1):
    drawn = rng.standard_t(3, (25, count, slices)).mean(axis=2)
    return {f"signal {n}": values for n, values in enumerate(drawn)} | {"slices": np.full(count, slices)}


def test_statistics_of_a_known_oval():
    found = measured(OVAL)
    expected = {"brightness": 0.6, "contrast": 0, "area": np.pi * 70 * 40 / 32000, "row": 0.5, "column": 0.5}
    expected |= {"height": 70 / 2 / 200, "width": 40 / 2 / 160, "tilt": 0, "top_heavy": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.01)
    turned = ndimage.rotate(OVAL, 20, reshape=False, order=1)
    moments = moments_central(turned, order=2)
    assert measured(turned)["tilt"] == pytest.approx(moments[1, 1] / np.sqrt(moments[2, 0] * moments[0, 2]), abs=0.01)


@pytest.mark.parametrize(
    ("name", "raised"),
    [
        ("noise", OVAL + np.random.default_rng(0).uniform(0, 0.02, OVAL.shape)),
        ("background", OVAL + 0.02),
        ("row", np.roll(OVAL, 4, axis=0)),
        ("column", np.roll(OVAL, 4, axis=1)),
        ("tilt", ndimage.rotate(OVAL, 5, reshape=False, order=1)),
        ("top_heavy", OVAL * np.linspace(1.3, 0.7, 200)[:, None]),
        ("left_heavy", OVAL * np.linspace(1.3, 0.7, 160)),
    ],
)
def test_statistics_rise_as_their_names_say(name, raised):
    assert measured(raised)[name] > measured(OVAL)[name] + 0.01


def test_a_volumes_brightness_keeps_the_scanners_units():
    volume = Image(np.float32(np.dstack([1000 * OVAL] * 10)), np.diag([2, 2, 2, 1]))
    found = dict(zip(STATISTICS, statistics(volume), strict=True))
    assert (found["brightness"], found["resolution"]) == pytest.approx((600, 0.5))


def test_false_alarms_stay_under_the_level():
    rng, constant = np.random.default_rng(0), {"constant": np.ones(40)}
    alarms = [
        compare(signals(rng, 40) | constant, signals(rng, 20) | {"constant": np.ones(20)}, 0.1).drift
        for _ in range(300)
    ]
    assert 0 < np.mean(alarms) <= 0.1


def test_scans_with_fewer_slices_are_not_drift_but_can_show_it():
    rng = np.random.default_rng(0)
    comparisons = [compare(signals(rng, 80, 32), signals(rng, 20, 2), 0.01) for _ in range(50)]
    assert all(each.partial for each in comparisons)
    assert sum(each.drift for each in comparisons) <= 3
    assert compare(signals(rng, 80, 32), signals(rng, 20, 2) | {"signal 0": rng.normal(3, 1, 20)}, 0.01).drift


def test_a_shift_and_a_wider_spread_are_named():
    rng = np.random.default_rng(0)
    reference, window = signals(rng, 60), signals(rng, 30)
    window["signal 3"] -= 5
    window["signal 7"] += 6 * (-1) ** np.arange(30)
    shift, spread = compare(reference, window, 0.01).signals
    assert [(each.name, each.direction) for each in (shift, spread)] == [("signal 3", "down"), ("signal 7", "wider")]
    assert shift.effect == pytest.approx(2 * (window["signal 3"][:, None] > reference["signal 3"]).mean() - 1)


def test_a_shift_in_some_of_the_scans_gets_its_exact_chance():
    rng = np.random.default_rng(0)
    reference, window = {"x": rng.uniform(size=60)}, {"x": np.r_[rng.uniform(0.1, 0.5, 12), rng.uniform(2, 3, 8)]}
    (signal,) = compare(reference | {"slices": np.ones(60)}, window | {"slices": np.ones(20)}, 0.01).signals
    assert (signal.direction, signal.p) == ("wider", pytest.approx(2 * stats.hypergeom.pmf(8, 80, 20, 8) / 0.2))


@pytest.mark.parametrize(("old", "new", "level"), [(80, 9, 0.5), (80, 0, 0.5), (10, 10, 0.001)])
def test_samples_that_could_never_alarm_are_too_few(old, new, level):
    rng = np.random.default_rng(0)
    comparison = compare(signals(rng, old), signals(rng, new), level)
    assert (comparison.state, comparison.drift) == ("too_few_scans", None)


def test_the_reference_has_one_scan_of_each_person_not_trained_on(trained):
    outputs = trained.outputs()
    held = outputs.items[outputs.items["split"].isin(["test", "validation"])]
    peaks = [
        np.mean([np.asarray(PIL.Image.open(trained.root / file))[::2, ::2].max() / 255 for file in files])
        for _, files in held.groupby("subject")["file"]
    ]
    assert sorted(trained.model().reference.scans["peak"]) == pytest.approx(sorted(peaks), abs=1e-6)


def test_under_the_paper_protocol_half_of_the_people_make_the_reference(trained):
    outputs = trained.outputs()
    training, held_out = sample(trained.model(), outputs.slices.assign(split="by_image"), outputs.images, trained.root)
    fitted = {pixels.tobytes() for pixels in training}
    scans = [slices for _, slices, _ in held_out]
    assert len(scans) == 38
    assert not fitted & {pixels.tobytes() for slices in scans for pixels in slices}
