"""Gradient boosting on the worst leaf that each row can reach.

`_classifier` reads the parameters and `_stages` runs the rounds. `_binning` turns regions into
bins, `_grower` grows one tree on them, and `_predictor` holds the finished trees.
"""
