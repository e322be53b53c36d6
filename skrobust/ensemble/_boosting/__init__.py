"""Gradient boosting on the worst leaf that each row can reach.

`_classifier` reads the parameters and `_rounds` runs the rounds. `_binning` turns regions into
bins, `_grower` grows one tree on them, and `_predictor` holds the finished trees. Read `_records`
first: it defines the words that the kernels use.
"""
