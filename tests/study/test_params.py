import subprocess
import sys

import pytest

from neurosweep.errors import UserError
from neurosweep.workspace.params_file import change_params, from_recipe, read_params, recipes, write_params


@pytest.mark.parametrize("recipe", recipes())
def test_a_recipe_written_out_reads_back_the_same(recipe, tmp_path):
    params = from_recipe(recipe)
    write_params(tmp_path / "params.yaml", params)
    assert read_params(tmp_path / "params.yaml") == params
    assert not params.leaky


@pytest.mark.parametrize("recipe", ["sepconv", "quick"])
def test_the_published_grid_has_32_cells_with_names_of_their_own(recipe):
    names = {combination.name for combination in from_recipe(recipe).combinations}
    assert len(names) == 32
    assert "glorot_normal average adam" in names


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.epoch=3", "train: unknown key 'epoch'. Closest: 'epochs'"),
        ("trian.epochs=3", "unknown key 'trian'. Closest: 'train'"),
        ("train.optimizer=[adam, adamm]", "train.optimizer: unknown optimizer 'adamm'. Closest: 'adam'"),
        ("train.rate=[0.1, -1]", "train.rate: Input should be greater than 0, not -1"),
        ("train.rate=[]", "rate is an empty list"),
        ("train.rate=.nan", "finite"),
        ("train.epochs=0", "nothing would be learned"),
        ("train.epochs", "KEY=VALUE"),
        ("train.epochs.x=1", "train.epochs is not a section"),
        ("train.rate=[1", "cannot be read as YAML"),
        ("train.trees=[10, 20]", "train.trees cannot affect"),
        ("train.freeze=[0, 2]", "train.freeze cannot affect"),
        ("augment.enabled=[true, false]", "augment.enabled cannot affect"),
        ("model.architecture=timm/resnet18", "model.pooling cannot affect"),
        ("balance.method=augment", "changes no image"),
        (f"train.batch={list(range(1, 200))}", "6,368 combinations, and the limit is 5,000"),
        ("sweep=", "sweep: expected lines of `key: value`, but found nothing"),
        ("format=2", "this release reads up to 1"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(change, message, tmp_path):
    write_params(path := tmp_path / "params.yaml", from_recipe("quick"))
    before = path.read_text()
    with pytest.raises(UserError, match=message):
        change_params(path, [change])
    assert path.read_text() == before


def test_an_axis_is_tried_only_where_it_matters():
    changes = {"balance.method": ["smote", "smoteenn"], "balance.enn_k": [3, 5]}
    assert [each.name for each in from_recipe("altpool", changes).combinations] == [
        "smote",
        "smoteenn enn_k=3",
        "smoteenn enn_k=5",
    ]


def test_setting_a_value_keeps_the_users_comments(tmp_path):
    (path := tmp_path / "params.yaml").write_text("train:\n  rate: 1e-3  # from the paper\n")
    change_params(path, ["train.rate=1e-4", "data.merge={Ill: [1, AD]}"])
    assert "# from the paper" in path.read_text()
    assert (read_params(path).train["rate"], read_params(path).data.merge) == (0.0001, {"Ill": ["1", "AD"]})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_params_as_windows_saves_them(encoding, tmp_path):
    (path := tmp_path / "params.yaml").write_bytes("data:\r\n  drop: [légère, no]\r\n".encode(encoding))
    assert read_params(path).data.drop == ["légère", "no"]


def test_a_key_given_twice_is_refused(tmp_path):
    (path := tmp_path / "params.yaml").write_text("train:\n  rate: 0.1\n  rate: 0.2\n")
    with pytest.raises(UserError, match='duplicate key "rate"'):
        read_params(path)


@pytest.mark.parametrize(
    ("call", "heavy"),
    [
        ("study.params; study.leaderboard()", "torch pandas mlflow"),
        ("study.model().predict(next(study.root.glob('data/raw/*/*.png')))", "torch ray"),
    ],
)
def test_light_work_loads_nothing_heavy(trained, call, heavy):
    code = f"import sys, neurosweep; study = neurosweep.Study(sys.argv[1]); {call}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, trained.root], capture_output=True, text=True, check=True)
    assert not set(heavy.split()) & set(loaded.stdout.split())
