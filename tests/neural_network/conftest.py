import pytest
from sklearn.datasets import make_classification

from skrobust import neural_network

KINDS = [getattr(neural_network, name) for name in neural_network.__all__ if "Classifier" in name]


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def halves():
    """Training rows and labels, then test rows and labels: three classes, five related columns."""
    X, y = make_classification(
        1600,
        5,
        n_informative=4,
        n_redundant=1,
        n_classes=3,
        n_clusters_per_class=1,
        class_sep=1.5,
        random_state=1,
    )
    return X[:1000], y[:1000], X[1000:], y[1000:]
