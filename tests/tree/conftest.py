import pytest
from sklearn.datasets import make_classification


@pytest.fixture(scope="session")
def noisy():
    """Two overlapping classes, on which plain CART is far from robust."""
    return make_classification(300, 5, n_informative=3, flip_y=0.1, random_state=0)
