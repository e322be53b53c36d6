import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal as assert_polars_equal

from skrobust._table import Schema, Table, encode_labels, row_weights


def swapped(table):
    """Each present cell takes the value of another present cell of its column."""
    values = table.values.copy()
    for column in values.T:
        column[~np.isnan(column)] = np.roll(column[~np.isnan(column)], 1)
    return values


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.to_numpy(),
        pl.from_pandas,
    ],
)
def test_every_container_encodes_alike_and_comes_back_as_it_was(loans, convert):
    X = convert(loans[0])
    table = Table.of(X)
    assert_array_equal(table.values, Table.of(loans[0]).values)
    restored = table.restore(swapped(table))
    assert type(restored) is type(X)
    assert_array_equal(table.schema.encode(restored), swapped(table))
    back = Table.of(restored, table.schema).restore(table.values)
    if isinstance(X, pd.DataFrame):
        pd.testing.assert_frame_equal(back, X, check_dtype=True)
    elif isinstance(X, pl.DataFrame):
        assert_polars_equal(back, X, categorical_as_str=True)
    assert_array_equal(Table.of(X).values, table.values)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame])
def test_integers_widen_only_for_a_fraction(container):
    table = Table.of(container(np.array([[1, 2], [3, 4], [5, 6]])))
    assert np.asarray(table.restore(table.values + 1)).dtype == np.int64
    assert_array_equal(np.asarray(table.restore(table.values + 0.5)), table.values + 0.5)


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas])
def test_restore_repeats_rows(loans, convert):
    table = Table.of(convert(loans[0]))
    rows = np.array([3, 3, 0])
    values = swapped(table)[rows]
    assert_array_equal(table.schema.encode(table.restore(values, rows)), values)


def test_unknown_categories_are_missing_until_the_schema_is_extended():
    schema = Schema.of(pd.DataFrame({"c": ["b", "a"]}))
    later = pd.DataFrame({"c": ["z", "b", None]})
    assert_array_equal(schema.encode(later)[:, 0], [np.nan, 1, np.nan])
    assert_array_equal(Table.of(later, schema).values[:, 0], [2, 1, np.nan])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X.drop(columns="age"), "lacks columns .'age'"),
        (lambda X: X[X.columns[::-1]], "'owner'.* not in the order"),
        (lambda X: X.assign(amount=np.inf), "infinity in column 'amount'"),
        (lambda X: X.assign(months="six"), "numbers in column 'months'"),
        (lambda X: X.iloc[:0], "at least one row"),
    ],
)
def test_bad_rows_name_their_column(loans, spoil, message):
    with pytest.raises(ValueError, match=message):
        Schema.of(loans[0]).encode(spoil(loans[0]))


def test_balanced_weights_share_the_total_equally():
    classes, labels = encode_labels(["a", "a", "a", "b"], np.zeros((4, 1)))
    weights = row_weights([1, 2, 3, 2], "balanced", classes, labels)
    assert np.bincount(labels, weights) == pytest.approx([4, 4])
