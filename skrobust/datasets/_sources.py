"""Reading a table from a local folder or from OpenML."""

import os
import warnings
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml

from skrobust._support import import_optional
from skrobust.datasets._catalogue import ALTERED_ON_OPENML, ORIGINS

Folder = str | os.PathLike[str] | None


def origin_url(name: str) -> str:
    origin = ORIGINS[name]
    return origin if isinstance(origin, str) else f"https://www.openml.org/d/{origin}"


def read_table(name: str, data_dir: Folder) -> tuple[pd.DataFrame, pd.Series, bool]:
    """Return the features, the labels, and whether they are only a part of the set."""
    folder = data_dir or os.environ.get("SKROBUST_DATA")
    if not folder:
        return *_download(name), False
    # Naming a folder means working offline, so a missing file is never downloaded.
    for suffix in ("", "-partial"):
        path = Path(folder).expanduser() / f"{name}{suffix}.parquet"
        if path.is_file():
            import_optional("pyarrow", "Reading Parquet files")
            frame = pd.read_parquet(path)
            if "class" not in frame:
                raise ValueError(f"{path} must hold the labels in a column named 'class'.")
            labels = frame.pop("class")
            return frame, labels, bool(suffix)
    raise _unavailable(name, f"is not in the folder {str(folder)!r}")


def _download(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if isinstance(ORIGINS[name], str):
        raise _unavailable(name, "is not on OpenML")
    try:
        # The pandas parser fails on labels that look like numbers, from pandas 3.1 on.
        fetched = fetch_openml(data_id=ORIGINS[name], as_frame=True, parser="liac-arff")
    except (OSError, TypeError, ValueError) as error:
        raise _unavailable(name, f"could not be fetched from OpenML ({error})") from error
    if name in ALTERED_ON_OPENML:
        warnings.warn(
            f"OpenML's copy of {name!r} {ALTERED_ON_OPENML[name]}. For the original, save it as "
            f"{name}.parquet and give its folder as data_dir=.",
            stacklevel=4,
        )
    if fetched.target is None:  # the entry names no target
        return fetched.data.iloc[:, :-1], fetched.data.iloc[:, -1]
    return fetched.data, fetched.target


def _unavailable(name: str, reason: str) -> FileNotFoundError:
    advice = (
        f"The data set {name!r} {reason}. Get it from {origin_url(name)}, save it as "
        f"{name}.parquet with the labels in a column named 'class', and give the folder as "
        "data_dir= or in the environment variable SKROBUST_DATA."
    )
    if isinstance(ORIGINS[name], int):
        advice += " With neither of them set, it is downloaded from OpenML."
    return FileNotFoundError(advice)
