import tracemalloc
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import Bunch

from skrobust.datasets import (
    DATASETS,
    DLAYERS_TASKS,
    TREE_TASKS,
    _sources,
    load_dataset,
    load_dlayers_task,
    load_tree_task,
)


@pytest.fixture(autouse=True)
def openml(monkeypatch):
    """Stand in for OpenML: a dict from id to (data, target). Other ids fail as if offline."""
    entries = {}

    def fetch(*, data_id, as_frame):
        if data_id not in entries:
            raise URLError("offline")
        data, target = entries[data_id]
        return Bunch(data=data, target=target)

    monkeypatch.setattr(_sources, "fetch_openml", fetch)
    monkeypatch.delenv("SKROBUST_DATA", raising=False)
    return entries


def save(folder, stem, labels, **columns):
    pd.DataFrame({**columns, "class": labels}).to_parquet(folder / f"{stem}.parquet")


def test_catalogue_sizes():
    assert (len(TREE_TASKS), len(DLAYERS_TASKS)) == (20, 24)
    assert {*DLAYERS_TASKS, "electricity"} <= set(DATASETS)


def test_tree_task_drops_gaps_and_other_classes_before_scaling(tmp_path):
    save(tmp_path, "har", list("12312"), a=[2, 4, 100, np.nan, 6], b=[7] * 5)
    task = load_tree_task("har-1v2", data_dir=tmp_path)
    assert task.data.tolist() == [[0, 0], [0.5, 0], [1, 0]]
    assert [task.target_names[code] for code in task.target] == ["1", "2", "2"]
    assert (task.epsilon, task.partial) == (0.1, False)


def test_dlayers_task_keeps_two_classes_and_fills_gaps(tmp_path):
    save(tmp_path, "localization", [10, 2, 1, 2], a=[1, np.nan, 3, 4], b=["x", "z", "y", None])
    task = load_dlayers_task("localization", data_dir=tmp_path)
    assert task.data.tolist() == [[0, 1], [3, 0], [4, 0]]
    assert (task.target.tolist(), task.target_names) == ([1, 0, 1], ["1", "2"])
    assert task.categorical.tolist() == [False, True]


def test_partial_file_is_flagged_and_yields_to_the_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("SKROBUST_DATA", str(tmp_path))
    save(tmp_path, "gassensor-partial", ["1", "2"], batch=[1, 3], V1=[0.5, 0.7])
    table = load_dataset("gassensor")
    assert (table.partial, table.time.tolist(), table.feature_names) == (True, [1, 3], ["V1"])
    assert load_dlayers_task("gassensor").partial
    save(tmp_path, "gassensor", ["1", "2"], V1=[0.5, 0.7])
    assert not load_dataset("gassensor").partial


def test_openml_grades_become_the_binary_task(openml):
    openml[287] = pd.DataFrame({"a": [1.0, 2, 3]}), pd.Series([5.0, 6.0, 7.0])
    assert load_dataset("wine-quality").target_names == ["5", "6", "7"]
    assert load_tree_task("wine-quality").target.tolist() == [1, 0, 0]


def test_openml_entry_without_a_target_uses_its_last_column(openml):
    openml[4535] = pd.DataFrame({"V1": [1, 2], "V2": ["low", "high"]}), None
    table = load_dataset("census-income")
    assert (table.feature_names, table.target.tolist()) == (["V1"], ["low", "high"])


@pytest.mark.parametrize(("name", "reason"), [("har", "offline"), ("sign", "not on OpenML")])
def test_unavailable_set_says_how_to_supply_it(name, reason):
    with pytest.raises(FileNotFoundError, match=f"{reason}.*{name}.parquet.*SKROBUST_DATA"):
        load_dataset(name)


def test_nothing_is_downloaded_once_a_folder_is_named(tmp_path, openml):
    openml[1478] = pd.DataFrame({"a": [1, 2]}), pd.Series(["1", "2"])
    with pytest.raises(FileNotFoundError, match="not in the folder"):
        load_dataset("har", data_dir=tmp_path)


def test_bad_names_and_files(tmp_path):
    with pytest.raises(ValueError, match="mnist-1v5"):
        load_tree_task("mnist:1v5")
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "adult.parquet")
    with pytest.raises(ValueError, match="column named 'class'"):
        load_dataset("adult", data_dir=tmp_path)
    save(tmp_path, "mnist", ["1", "2"], a=[0, 1])
    with pytest.raises(ValueError, match=r"lacks the classes \['5'\]"):
        load_tree_task("mnist-1v5", data_dir=tmp_path)


def test_images_are_held_as_floats_only_once(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20_000, 50), dtype=np.uint8)
    save(tmp_path, "mnist", pixels[:, 0] % 10, **{f"p{j}": pixels[:, j] for j in range(50)})
    load_tree_task("mnist", data_dir=tmp_path)  # imports are not counted
    tracemalloc.start()
    task = load_tree_task("mnist", data_dir=tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * task.data.nbytes


@pytest.mark.parametrize(
    ("name", "shape", "majority"),
    [
        ("ionosphere", (351, 34), 0.641),
        ("breast-w", (683, 9), 0.650),
        ("japanese-vowels-3v4", (3087, 14), 0.523),
        ("gesture-phase-DvP", (4838, 32), 0.567),
        ("wine-quality", (6497, 11), 0.633),
    ],
)
def test_real_tree_tasks_have_the_published_sizes(data_dir, name, shape, majority):
    task = load_tree_task(name, data_dir=data_dir)
    assert task.data.shape == shape
    assert np.bincount(task.target).max() / shape[0] == pytest.approx(majority, abs=1e-3)
    assert (task.data.min(), task.data.max()) == (0, 1)


def test_real_dlayers_tasks(data_dir):
    assert load_dlayers_task("satellite", data_dir=data_dir).target_names == ["1", "4"]
    sick = load_dlayers_task("sick", data_dir=data_dir)
    assert (sick.data.shape, sick.categorical.sum()) == ((3772, 27), 21)
