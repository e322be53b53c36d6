"""Where each data set comes from, and how the studies derive their tasks from it."""

from typing import NamedTuple

_UCI = "https://archive.ics.uci.edu/datasets"

# An OpenML id or, for a set that OpenML lacks, the address of its origin.
ORIGINS: dict[str, int | str] = {
    "accelerometer": _UCI,
    "adult": 1590,
    "banknote": 1462,
    "breast-w": 15,
    "census-income": 4535,
    "cifar10": 40927,
    "cmc": 23,
    "collision-detection": "https://github.com/john-tornblom/VoTE",
    "connect-4": 40668,
    "covtype": 1596,
    "diabetes": 37,
    "electricity": 151,
    "fashion-mnist": 40996,
    "gassensor": 1476,
    "german": 31,
    "gesture-phase": 4538,
    "har": 1478,
    "higgs": 23512,
    "hypothyroid": _UCI,  # OpenML's set of this name is another table
    "ionosphere": 59,
    "ipums.la.99": _UCI,
    "japanese-vowels": 375,
    "kr-vs-kp": 3,
    "letter-recog": 6,
    "localization": 1483,
    "magic": 1120,
    "mnist": 554,
    "occupancy": _UCI,
    "page-blocks": 30,
    "satellite": 182,
    "sick": 38,
    "sign": "https://github.com/icesky0125/dataset-and-raw-results-for-HGS-paper",
    "skin-segmentation": 1502,
    "spambase": 44,
    "wall-following": 1497,
    "waveform-5000": 60,
    "wine-quality": 287,
}

# How OpenML's copy differs from the original, where that changes what a threat or a drift means.
ALTERED_ON_OPENML = {"satellite": "is standardised, so its columns are not in their original units"}


class TreeTask(NamedTuple):
    """`pair` holds the labels that become 0 and 1; grades below `split_at` become 1."""

    dataset: str
    epsilon: float
    pair: tuple[str, str] | None = None
    split_at: int | None = None


class DLayersTask(NamedTuple):
    """`pair` holds the positions, among the sorted labels, of those that become 0 and 1."""

    pair: tuple[int, int] = (0, 1)
    dropped: tuple[str, ...] = ()


TREE_RECIPES = {
    "ionosphere": TreeTask("ionosphere", 0.2, ("g", "b")),
    "breast-w": TreeTask("breast-w", 0.3),
    "diabetes": TreeTask("diabetes", 0.05),
    "banknote": TreeTask("banknote", 0.1),
    "japanese-vowels-3v4": TreeTask("japanese-vowels", 0.1, ("4", "3")),
    "spambase": TreeTask("spambase", 0.05),
    "gesture-phase-DvP": TreeTask("gesture-phase", 0.01, ("P", "D")),
    "har-1v2": TreeTask("har", 0.1, ("2", "1")),
    "wine-quality": TreeTask("wine-quality", 0.1, split_at=6),
    "collision-detection": TreeTask("collision-detection", 0.1),
    "mnist-1v5": TreeTask("mnist", 0.3, ("1", "5")),
    "mnist-2v6": TreeTask("mnist", 0.3, ("2", "6")),
    "mnist": TreeTask("mnist", 0.3),
    "fashion-mnist-2v5": TreeTask("fashion-mnist", 0.2, ("2", "5")),
    "fashion-mnist-3v4": TreeTask("fashion-mnist", 0.2, ("3", "4")),
    "fashion-mnist-7v9": TreeTask("fashion-mnist", 0.2, ("7", "9")),
    "fashion-mnist": TreeTask("fashion-mnist", 0.2),
    "cifar10-0v5": TreeTask("cifar10", 0.1, ("0", "5")),
    "cifar10-0v6": TreeTask("cifar10", 0.1, ("0", "6")),
    "cifar10-4v8": TreeTask("cifar10", 0.1, ("4", "8")),
}

DLAYERS_RECIPES = {
    "covtype": DLayersTask(),
    # The sampling weight, under its own name and OpenML's.
    "census-income": DLayersTask(dropped=("instance_weight", "V25")),
    "skin-segmentation": DLayersTask(),
    "localization": DLayersTask(),
    "accelerometer": DLayersTask(),
    "higgs": DLayersTask(),
    "ipums.la.99": DLayersTask(),
    "connect-4": DLayersTask(),
    "adult": DLayersTask(),
    "letter-recog": DLayersTask(),
    "magic": DLayersTask(dropped=("ID",)),
    "gassensor": DLayersTask(),
    "sign": DLayersTask(),
    "occupancy": DLayersTask(dropped=("Date", "Time")),
    "satellite": DLayersTask(pair=(0, 3)),
    "page-blocks": DLayersTask(),
    "wall-following": DLayersTask(),
    "waveform-5000": DLayersTask(),
    "spambase": DLayersTask(),
    "kr-vs-kp": DLayersTask(),
    "sick": DLayersTask(dropped=("TBG", "TBG_measured")),
    "hypothyroid": DLayersTask(),
    "cmc": DLayersTask(),
    "german": DLayersTask(),
}

DATASETS = tuple(ORIGINS)
TREE_TASKS = tuple(TREE_RECIPES)
DLAYERS_TASKS = tuple(DLAYERS_RECIPES)
