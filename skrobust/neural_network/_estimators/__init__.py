"""The scikit-learn classifiers. Each chooses its bins, and `_base` trains and predicts."""
