"""Rows as plain dicts, and the containers and dtypes in which users hold them."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

CATEGORIES = ["p", "q", "r", "rare"]


def draw_rows(rng, n_rows, n_classes, gaps):
    """Return rows and class numbers. `ratio` follows from `a` and `e`. A gap is None."""
    rows, scores = [], []
    for _ in range(n_rows):
        a, b, e = (int(value) for value in rng.integers([-6, -6, 1], [7, 7, 6]))
        c, d = str(rng.choice(CATEGORIES, p=[0.4, 0.3, 0.24, 0.06])), bool(rng.random() < 0.5)
        scores.append(a / e + 0.5 * abs(b) + [0, 1.5, -1, 3][CATEGORIES.index(c)] - d)
        row = {"a": a, "b": b, "c": c, "d": d, "e": e, "ratio": a / e}
        rows.append(row | {name: None for name in gaps if rng.random() < 0.1})
    noisy = np.array(scores) + rng.normal(0, 0.7, n_rows)
    return rows, pd.qcut(noisy, n_classes, labels=False)


@dataclass(frozen=True)
class Storage:
    """A `container`, the dtype of the `numbers` a and b, and that of the `category` c."""

    container: str
    numbers: str
    category: str

    @classmethod
    def draw(cls, pick):
        container = pick(["pandas"] * 5 + ["polars", "polars", "array", "array", "objects"])
        numbers = ["float64", "float64", "float32", "int64", "int8"]
        if container == "pandas":
            numbers += ["Int64", "Float64", "decimal"]
            return cls(container, pick(numbers), pick(["object", "str", "category", "codes"]))
        if container == "array":
            return cls(container, "float64", "codes")
        if container == "objects":
            return cls(container, "float64", "object")
        return cls(container, pick(numbers), pick(["str", "category", "codes"]))

    def key(self, name):
        """Return what a threat or a ColumnTransformer calls a column."""
        names = ["a", "b", "c", "d", "e", "ratio"]
        return names.index(name) if self.container in ("array", "objects") else name

    def code(self, category):
        return CATEGORIES.index(category) if self.category == "codes" and category else category

    def write(self, rows):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        columns["c"] = [self.code(category) for category in columns["c"]]
        if self.container == "polars":
            return self._polars(columns)
        frame = pd.DataFrame(columns, dtype=object)
        frame = frame.astype({"d": bool, "e": float, "ratio": float})
        for name in "ab":
            if self.numbers == "decimal":
                frame[name] = [np.nan if x is None else Decimal(str(x)) for x in columns[name]]
            else:
                frame[name] = frame[name].astype(self._wide_enough(columns[name]))
        if self.category == "category":  # not in the order in which they sort
            frame["c"] = pd.Categorical(columns["c"], CATEGORIES[::-1])
        elif self.category == "codes":
            frame["c"] = frame["c"].astype(float)
        else:
            text = [np.nan if value is None else value for value in columns["c"]]
            frame["c"] = pd.Series(text, dtype=object if self.category == "object" else None)
        if self.container == "pandas":
            return frame.set_axis(np.arange(len(frame))[::-1] + 100)
        return frame.to_numpy(float if self.container == "array" else object)

    def read(self, X):
        """Undo `write`."""
        cells = X.rows() if self.container == "polars" else np.asarray(X, dtype=object).tolist()
        rows = []
        for values in cells:
            a, b, c, d, e, ratio = (None if pd.isna(value) else value for value in values)
            a, b, e, ratio = (None if x is None else float(x) for x in (a, b, e, ratio))
            c = CATEGORIES[int(c)] if self.category == "codes" and c is not None else c
            rows.append({"a": a, "b": b, "c": c, "d": bool(d), "e": e, "ratio": ratio})
        return rows

    def _wide_enough(self, values):
        has_fractions = any(value is not None and value % 1 for value in values)
        if self.numbers.startswith("int"):
            has_gaps = None in values and self.container != "polars"
            return "float64" if has_fractions or has_gaps else self.numbers
        return "Float64" if self.numbers == "Int64" and has_fractions else self.numbers

    def _polars(self, columns):
        pl = pytest.importorskip("polars")
        category = {"str": pl.String, "category": pl.Enum(CATEGORIES), "codes": pl.Int64}
        schema = {name: getattr(pl, self._wide_enough(columns[name]).title()) for name in "ab"}
        schema |= {"c": category[self.category], "d": pl.Boolean}
        schema |= {"e": pl.Float64, "ratio": pl.Float64}
        return pl.DataFrame(columns, schema, strict=False)
