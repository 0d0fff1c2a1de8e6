import json

import pytest

from neurosweep.cli.models import models
from neurosweep.errors import UserError
from neurosweep.models.config import ARCHITECTURES


def test_json_lists_the_catalog_and_further_names(capsys, caplog):
    models(["torchvision/squeezenet1_1"], size=32, classes=10, as_json=True)
    rows = {row["architecture"]: row for row in json.loads(capsys.readouterr().out)}
    assert list(rows) == [*ARCHITECTURES.entries, "torchvision/squeezenet1_1"]
    assert rows["lenet"]["parameters"] == 61_706
    assert rows["sepconv"]["parameters"] is None
    assert "at least 76×76" in caplog.text


def test_the_table_shows_parameters(capsys):
    models(size=32, classes=10)
    assert "61,706" in capsys.readouterr().out


def test_an_unknown_name_is_refused():
    with pytest.raises(UserError, match="timm/NAME"):
        models(["vgg19"])
