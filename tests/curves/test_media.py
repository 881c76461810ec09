import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

import acquire
from acquire import InputError
from acquire.curves.prepare import prepare
from acquire.training import pretrained, vector_cache


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """A folder for each class, and beside them a table of the same files."""
    root, found, rows = tmp_path_factory.mktemp("digits"), load_digits(n_class=3), []
    for number, (image, digit) in enumerate(zip(found.images[:60], found.target, strict=False)):
        (root / f"d{digit}").mkdir(exist_ok=True)
        Image.fromarray((15 * image).astype(np.uint8)).save(root / (path := f"d{digit}/{number:02}.png"))
        rows.append((path, f"d{digit}"))
    pd.DataFrame(sorted(rows), columns=["image", "digit"]).to_csv(root / "labels.csv", index=False)
    (root / "d0" / "Thumbs.db").touch()
    return root


def test_a_column_of_paths_and_a_folder_for_each_class_are_read_as_images(digits):
    table = acquire.worth(digits / "labels.csv", "digit", estimator=NearestCentroid())
    folders = acquire.worth(digits, estimator=NearestCentroid())
    assert table.now.score > 0.9 and table.curve == folders.curve
    assert "Thumbs.db" in folders.notes[0]
    assert "--encoder facebook/dinov2-small" in table.notes[-1]


def test_copies_of_a_file_stay_together_across_train_and_test_folders(digits, tmp_path):
    for part in ("train", "test"):
        shutil.copytree(digits, tmp_path / part)
    data = prepare(tmp_path, None, reading={})
    assert (len(data.labels), len(set(data.units)), set(data.labels)) == (120, 60, {"d0", "d1", "d2"})


def test_files_that_are_not_there_get_one_message(digits, tmp_path):
    table = pd.read_csv(digits / "labels.csv")
    with pytest.raises(InputError, match=r"d0/00\.png, and none.*--media-folder"):
        acquire.worth(table, "digit")
    with pytest.raises(InputError, match=r"gone\.png cannot be read"):
        acquire.worth(table.replace("d0/00.png", "gone.png"), "digit", media_folder=digits)
    with pytest.raises(InputError, match=r"no folder of images.*--label"):
        acquire.worth(tmp_path)
    assert list(prepare(table.assign(x=np.arange(60) / 7), "digit", reading={}).features) == ["x"]


@pytest.mark.skipif(not pretrained.is_installed(), reason="the encoders extra is not installed")
@pytest.mark.slow
def test_an_encoder_that_knows_the_words_is_worth_more_than_more_data(monkeypatch, tmp_path):
    monkeypatch.setattr(vector_cache, "user_cache", lambda: tmp_path)
    words = {
        "animal": "dog horse tiger wolf mouse lion zebra cat bear fox otter camel eagle shark whale rat owl ape elk bat",
        "food": "pizza cake salad soup burger pie stew muffin pasta bread taco sushi curry toast rice jam tea bun ham pea",
    }
    table = pd.DataFrame([(f"Today I thought about a {word}", y) for y in words for word in words[y].split()])
    found = acquire.worth(table[[0]].add_prefix("text"), table[1], estimator=NearestCentroid(), compare=True, price=2)
    both = found.comparison
    assert found.now == both.without and both.without.score < 0.7 < 0.85 < both.with_encoder.score
    assert both.beats_more_data and both.rows_to_match < 40
    assert both.labels_saved is None or both.money_saved == Decimal(2 * both.labels_saved) > 80
    assert "A better model is worth more than more data." in found.summary
    assert len(found.plot().axes[0].containers) == 2


def test_an_encoder_that_is_not_there_gets_one_message(digits):
    with pytest.raises(InputError, match="encoder"):
        acquire.worth(digits, encoder="./no-such-model")
