"""Files as people really keep them give what plain ones would."""

import io

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image, ImageOps
from sklearn.neighbors import NearestCentroid

import acquire
from acquire import InputError
from acquire.core import media, values
from acquire.curves.prepare import prepare
from acquire.curves.scores import read_scores
from acquire.training.media import features
from acquire.training.runs import Task, check
from acquire.training.spec import Model

CLASSES = ("bar", "pole")


def shape(number):
    """A bar or a pole, as 0 and 1, with some noise."""
    pixels = np.random.default_rng(number).random((16, 16)) < 0.05
    pixels[6:9] = True
    return (pixels.T if number % 2 else pixels).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return str(path)


def lay_out(root, pattern, count=48):
    for number in range(count):
        save(root / pattern(number, CLASSES[number % 2]) / f"{number}.png", 255 * shape(number))


def read(data, label=None, **options):
    return prepare(data, label, reading={}, **options)


def accuracy(data, label=None):
    return acquire.worth(data, label, estimator=NearestCentroid(), jobs=1).now.score


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        ("png", lambda on: np.dstack([0 * on] * 3 + [255 * on])),
        ("png", lambda on: np.dstack([0 * on + 255] * 3 + [255 * on])),
        ("png", lambda on: np.dstack([0 * on, 255 * on])),
        ("png", lambda on: 200 * on.astype(np.uint16)),
        ("pgm", lambda on: 2000 + 9000 * on.astype(np.uint16)),
        ("tif", lambda on: 0.1 + 0.8 * on.astype(np.float32)),
        ("tif", lambda on: -900 + 5000 * on.astype(np.float32)),
    ],
    ids=["black ink", "white ink", "grey and alpha", "dark 16 bits", "pgm", "floats", "elevations"],
)
def test_a_transparent_or_deep_image_shows_its_shape(tmp_path, suffix, pixels):
    path = save(tmp_path / f"a.{suffix}", pixels(shape(0)))
    for seen in (np.asarray(media.read_image(path, 16)), media.read_thumbnail(path, 16)):
        assert abs(np.corrcoef(seen[..., 0].ravel(), shape(0).ravel())[0, 1]) > 0.999


def test_gaps_in_a_map_do_not_hide_the_rest(tmp_path):
    pixels = shape(0).astype(np.float32)
    pixels[0, :2] = np.nan, np.finfo(np.float32).min
    assert (np.asarray(media.read_image(save(tmp_path / "a.tif", pixels), 16))[7] == 255).all()


@pytest.mark.parametrize("name", ["ULAW.wav", "ALAW.wav", "GSM610.wav", "ULAW.au", "PCM_16.flac"])
def test_telephone_audio_has_its_pitch(tmp_path, name):
    for each in (name, "PCM_16.wav"):
        soundfile.write(tmp_path / each, np.sin(np.arange(8000) / 3) / 2, 8000, each.partition(".")[0])
    ours, plain = features([str(tmp_path / name), str(tmp_path / "PCM_16.wav")], "audio")
    assert ours.argmax() == plain.argmax() > 0


def test_a_text_file_is_read_in_any_unicode_and_refused_in_none(tmp_path):
    for encoding in ("utf-16", "utf-8-sig", "gbk"):
        (tmp_path / encoding).write_text("很好吃", encoding)
    assert media.read_text(str(tmp_path / "utf-16")) == media.read_text(str(tmp_path / "utf-8-sig")) == "很好吃"
    with pytest.raises(InputError, match="not Unicode"):
        media.read_text(str(tmp_path / "gbk"))


def test_text_with_no_spaces_is_learnt_and_an_empty_list_is_no_label():
    random, filler = np.random.default_rng(0), ["这个", "我们", "快递", "颜色", "东西", "觉得"]
    texts = ["".join(random.permutation([*filler, ["满意", "失望"][n % 2]])) for n in range(90)]
    labels = [[CLASSES[n % 2]] if n < 60 else [] for n in range(90)]
    found = acquire.worth(pd.DataFrame({"text": texts, "y": labels}), "y", jobs=1)
    assert found.now.score > 0.9 and found.classes == {"bar": 30, "pole": 30}
    assert values.is_missing(values.to_table({"y": each} for each in ([], ["a"], None))["y"]).tolist() == [1, 0, 1]


def test_images_inside_a_table_are_read(tmp_path):
    def png(number):
        Image.fromarray(255 * shape(number)).save(content := io.BytesIO(), "png")
        return {"bytes": content.getvalue(), "path": None}

    pd.DataFrame({"image": map(png, range(48)), "y": CLASSES * 24}).to_parquet(tmp_path / "train.parquet")
    assert accuracy(tmp_path / "train.parquet", "y") > 0.9


def test_what_comes_out_blank_is_never_scored(tmp_path):
    paths = [save(tmp_path / CLASSES[n % 2] / f"{n}.png", np.zeros((n + 1, 9), np.uint8)) for n in range(40)]
    with pytest.raises(InputError, match="40 of the 40 files come out blank or alike"):
        read(tmp_path)
    with pytest.raises(InputError, match="blank or alike"):
        check(Model(), Task("y", "accuracy", pd.DataFrame({"file": paths, "y": 1}), media="file"))
    with pytest.raises(InputError, match="Every row is the same"):
        read(pd.DataFrame({"text": [""] * 40, "y": CLASSES * 20}), "y")
    assert (
        "learns nothing"
        in read(pd.DataFrame({"blob": [b"%d" % n for n in range(40)], "y": CLASSES * 20}), "y").notes[0]
    )


def test_a_nested_object_gives_its_fields():
    rows = [{"data": {"size": n / 7, "more": {"colour": "red"}}, "y": n % 2} for n in range(40)]
    assert list(read(pd.DataFrame(rows), "y").features) == ["data.size", "data.more.colour"]


@pytest.mark.parametrize(
    "pattern",
    [
        lambda n, kind: f"{'training_set' if n < 30 else 'test_set'}/{kind}",
        lambda n, kind: f"seg_train/seg_train/{kind}" if n < 44 else "seg_pred/seg_pred",
        lambda n, kind: f"Pictures/{kind}" if n < 44 else "Pictures/unlabeled",
        lambda n, kind: f"{kind}/{'train' if n < 30 else 'test'}",
    ],
    ids=["splits", "doubled", "unlabelled", "splits within classes"],
)
def test_the_classes_are_found_among_other_folders(tmp_path, pattern):
    lay_out(tmp_path, pattern)
    assert set(read(tmp_path).labels) == set(CLASSES)


def test_two_levels_that_could_be_the_classes_are_asked_about(tmp_path):
    lay_out(tmp_path, lambda n, kind: f"{'north' if n < 24 else 'south'}/{kind}")
    with pytest.raises(InputError, match="--class-depth 2"):
        read(tmp_path)
    assert set(read(tmp_path, class_depth=2).labels) == set(CLASSES)


def test_linked_folders_are_followed_once(tmp_path):
    lay_out(tmp_path / "store", lambda n, kind: kind)
    (tmp_path / "data").mkdir()
    for kind in CLASSES:
        (tmp_path / "data" / kind).symlink_to(tmp_path / "store" / kind)
    (tmp_path / "store/bar/again").symlink_to(tmp_path / "data")
    assert len(read(tmp_path / "data").labels) == 48


def test_a_table_beside_the_files_gives_their_labels(tmp_path):
    lay_out(tmp_path, lambda n, kind: "train")
    table = pd.DataFrame({"file_name": [f"{n}.png" for n in range(48)], "label": CLASSES * 24})
    table.to_csv(tmp_path / "train/index.csv", index=False)
    with pytest.raises(InputError, match=r"index\.csv lists their labels"):
        read(tmp_path)
    (tmp_path / "train/index.csv").rename(tmp_path / "train/metadata.csv")
    assert read(tmp_path).labels.tolist() == table.label.tolist()


@pytest.mark.parametrize("start", ["/data/upload/1/", "C:\\Users\\me\\my pictures\\", "/data/local-files/?d=my%20set/"])
def test_paths_from_another_machine_are_found_in_the_media_folder(tmp_path, start):
    lay_out(tmp_path, lambda n, kind: "")
    table = pd.DataFrame({"image": [f"{start}{n}.png" for n in range(48)], "y": CLASSES * 24})
    data = read(table.assign(annotation_id=range(48), lead_time=np.arange(48) / 7), "y", media_folder=tmp_path)
    assert data.features.to_dict("list") == {"image": [str(tmp_path / f"{n}.png") for n in range(48)]}


def test_two_files_of_one_name_are_not_taken_for_one(tmp_path):
    lay_out(tmp_path, lambda n, kind: "")
    table = pd.DataFrame({"image": [f"/{CLASSES[n % 2]}/{n // 2}.png" for n in range(48)], "y": CLASSES * 24})
    with pytest.raises(InputError, match="--media-folder"):
        read(table, "y", media_folder=tmp_path)


@pytest.mark.parametrize("is_named", [True, False])
def test_augmented_copies_stay_together(tmp_path, is_named):
    random = np.random.default_rng(0)
    for number in range(20):
        noise = random.integers(230, size=(16, 16)).astype(np.uint8)
        mirrored = np.asarray(ImageOps.mirror(Image.fromarray(noise)))
        copies = [noise, noise + 20, np.roll(noise, 3) if is_named else mirrored]
        for at, pixels in enumerate(copies):
            name = f"{number}_png.rf.{at:032x}" if is_named else f"{number}-{at}"
            save(tmp_path / CLASSES[number % 2] / f"{name}.png", pixels)
    assert np.bincount(read(tmp_path).units).tolist() == [3] * 20


def test_nested_values_in_an_export_of_runs_are_read(tmp_path):
    sizes, scores = [100, 200, 400], [0.6, 0.7, 0.75]
    summaries = [{"val_acc": {"max": score}, "loss": 1 - score} for score in scores]
    runs = pd.DataFrame({"summary": summaries, "config": [{"data": {"train_size": size}} for size in sizes]})
    runs.to_csv(tmp_path / "runs.csv")
    (model,) = read_scores(tmp_path / "runs.csv").models
    assert (model.sizes.ravel().tolist(), model.scores.tolist()) == (sizes, scores)
