import hashlib
import io
import json
import tracemalloc
from urllib.response import addinfourl

import numpy as np
import pandas as pd
import pytest

from skrobust.datasets import (
    DATASETS,
    DLAYERS_TASKS,
    TREE_TASKS,
    load_dataset,
    load_dlayers_task,
    load_tree_task,
)


@pytest.fixture(autouse=True)
def openml(monkeypatch, tmp_path_factory):
    """Stand in for the service, below scikit-learn's parsers. Other addresses fail as if offline.

    Return a function that publishes a set: ARFF types by column name, and lines of data.
    """
    responses = {}

    def publish(data_id, columns, lines, target="class"):
        header = [f"@attribute {name} {kind}" for name, kind in columns.items()]
        arff = "\n".join(["@relation made-up", *header, "@data", *lines, ""]).encode()
        description = {
            "status": "active",
            "format": "ARFF",
            "description": "Made up.",
            "url": f"https://openml.invalid/data/v1/download/{data_id}",
            "file_id": data_id,
            "md5_checksum": hashlib.md5(arff).hexdigest(),
        }
        features = [
            {
                "index": str(index),
                "name": name,
                "data_type": "nominal" if kind.startswith("{") else "numeric",
                "is_target": str(name == target).lower(),
                "is_ignore": "false",
                "is_row_identifier": "false",
                "number_of_missing_values": "0",
            }
            for index, (name, kind) in enumerate(columns.items())
        ]
        qualities = [{"name": "NumberOfInstances", "value": str(len(lines))}]
        for path, answer in {
            "data": {"data_set_description": description},
            "features": {"data_features": {"feature": features}},
            "qualities": {"data_qualities": {"quality": qualities}},
        }.items():
            responses[path, str(data_id)] = json.dumps(answer).encode()
        responses["download", str(data_id)] = arff

    def urlopen(request, *_, **__):
        key = tuple(request.full_url.split("/")[-2:])
        if key not in responses:
            raise OSError("offline")
        return addinfourl(io.BytesIO(responses[key]), {}, request.full_url)

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("SKROBUST_DATA", raising=False)
    return publish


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
    openml(287, {"a": "numeric", "class": "numeric"}, ["1,5", "2,6", "3,7"])
    assert load_dataset("wine-quality").target_names == ["5", "6", "7"]
    assert load_tree_task("wine-quality").target.tolist() == [1, 0, 0]


def test_openml_labels_and_categories_may_look_like_numbers(openml):
    columns = {"age": "integer", "job": "{1,2,10}", "home": "{'own it',rent}", "class": "{1,2,3}"}
    openml(23, columns, ["31,10,'own it',2", "?,?,rent,1", "45,2,?,3"])
    table = load_dataset("cmc")
    assert table.target.tolist() == ["2", "1", "3"]
    expected = {
        "age": [31, np.nan, 45],
        "job": pd.Categorical(["10", None, "2"]),
        "home": pd.Categorical(["own it", "rent", None]),
    }
    pd.testing.assert_frame_equal(table.data, pd.DataFrame(expected))


def test_openml_gaps_may_fill_the_first_row_or_a_whole_column(openml):
    columns = {"a": "numeric", "TBG": "numeric", "class": "{negative,sick}"}
    openml(38, columns, ["?,?,sick", "1.5,?,negative"])
    expected = pd.DataFrame({"a": [np.nan, 1.5], "TBG": [np.nan, np.nan]})
    pd.testing.assert_frame_equal(load_dataset("sick").data, expected)


def test_openml_census_names_no_target_and_has_a_sampling_weight(openml):
    columns = {"V1": "numeric", "V25": "numeric", "V42": "{'- 50000.','50000+.'}"}
    openml(4535, columns, ["73,1700.09,'- 50000.'", "58,1053.55,'50000+.'"], target=None)
    assert load_dataset("census-income").feature_names == ["V1", "V25"]
    task = load_dlayers_task("census-income")
    assert (task.data.tolist(), task.target.tolist()) == ([[73], [58]], [0, 1])


def test_openml_satellite_is_not_passed_off_as_the_original(openml):
    lines = [f"{grade / 4 - 1},{grade}." for grade in (1, 2, 3, 4, 5, 7)]
    openml(182, {"Aattr": "numeric", "class": "{1.,2.,3.,4.,5.,7.}"}, lines)
    with pytest.warns(UserWarning, match="standardised.*satellite.parquet"):
        task = load_dlayers_task("satellite")
    assert (task.target_names, task.data.tolist()) == (["1", "4"], [[-0.75], [0]])


@pytest.mark.filterwarnings("ignore:Invalid cache")
@pytest.mark.parametrize(("name", "reason"), [("har", "offline"), ("sign", "not on OpenML")])
def test_unavailable_set_says_how_to_supply_it(name, reason):
    with pytest.raises(FileNotFoundError, match=f"{reason}.*{name}.parquet.*SKROBUST_DATA"):
        load_dataset(name)


def test_nothing_is_downloaded_once_a_folder_is_named(tmp_path, openml):
    openml(1478, {"a": "numeric", "class": "{1,2}"}, ["1,1", "2,2"])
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
