"""Networks for tables, and the layers that bin their inputs."""

from skrobust._support import store_public_classes
from skrobust.neural_network._estimators._baselines import (
    D2A3Classifier,
    D2A3NClassifier,
    ThermometerClassifier,
)
from skrobust.neural_network._estimators._d1 import D1Classifier
from skrobust.neural_network._estimators._d2 import D2Classifier
from skrobust.neural_network._estimators._plain import NetClassifier
from skrobust.neural_network._layers import D1Layer, D2Layer, ThermometerLayer
from skrobust.neural_network._skorch_gradient import SkorchHead as SkorchHead

__all__ = [
    "D1Classifier",
    "D1Layer",
    "D2A3Classifier",
    "D2A3NClassifier",
    "D2Classifier",
    "D2Layer",
    "NetClassifier",
    "ThermometerClassifier",
    "ThermometerLayer",
]

store_public_classes(__name__)
