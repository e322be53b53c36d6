"""VNN-COMP 2021's mnistfc: three ReLU networks, 15 images and two sizes of attack.

The data folder needs mnistfc.npz, with the networks and images of stanleybak/vnncomp2021, and
mnistfc.tsv, with the verdicts of that year's tools. The whole run takes up to six minutes.
"""

import argparse
import itertools
import os
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks._common import made_up
from skrobust import ThreatModel
from skrobust.certify import certify


def load(folder, name):
    """Return a network, the images, their labels, and the known verdicts."""
    stored, depth = np.load(folder / "mnistfc.npz"), int(name.split("x")[1])
    model = MLPClassifier((256,) * depth, max_iter=1).fit(np.zeros((10, 784)), range(10))
    model.coefs_, model.intercepts_ = (
        [stored[f"{name}_{kind}_{layer}"].astype(np.float64) for layer in range(depth + 1)]
        for kind in ("coef", "intercept")
    )
    known = pd.read_csv(folder / "mnistfc.tsv", sep="\t")
    images = stored["images"].reshape(-1, 784) / 255
    return model, images, stored["labels"], known[known["network"] == name]


def stand_in():
    X, y = made_up(40)
    known = pd.DataFrame({"image": range(40), "epsilon": 0.03, "verdict": "unknown"})
    return MLPClassifier((8, 8), max_iter=20, random_state=0).fit(X, y), X, y, known


def decided(options, name, epsilon):
    model, X, y, known = stand_in() if options.tiny else load(Path(options.data_dir), name)
    known = known[known["epsilon"] == epsilon]
    X, y, verdicts = X[known["image"]], y[known["image"]], known["verdict"].to_numpy()
    threat = ThreatModel(epsilon, scale="absolute", bounds=(0, 1))
    certify(model, X[:1], y[:1], threat, time_limit=0.01)  # loads the kernels
    clock = time.process_time if options.cpu_time else time.monotonic
    with mock.patch("time.monotonic", clock):
        start = clock()
        proof = certify(model, X, y, threat, time_limit=options.seconds)
        seconds = clock() - start
    conflicts = proof.robust & (verdicts == "violated") | proof.broken & (verdicts == "holds")
    return {
        "network": name,
        "epsilon": epsilon,
        "cases": len(y),
        "proven": proof.robust.sum(),
        "broken": proof.broken.sum(),
        "decided": (~proof.undecided).sum(),
        "known": (verdicts != "unknown").sum(),
        "conflicts": conflicts.sum(),
        "seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["256x2", "256x4", "256x6"])
    parser.add_argument("--epsilons", nargs="+", type=float, default=[0.03, 0.05])
    parser.add_argument("--seconds", type=float, default=60, help="for each network and epsilon")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, not the wall's")
    parser.add_argument("--tiny", action="store_true", help="a made-up network, as a smoke test")
    parser.add_argument("--data-dir", default=os.environ.get("SKROBUST_DATA", "."))
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    cases = itertools.product(options.networks, options.epsilons)
    print("\n## mnistfc: cases decided on one thread (target: 58 of 89, with no conflict)")
    with threadpool_limits(1):
        rows = [
            decided(options, *case) for case in ([("made-up", 0.03)] if options.tiny else cases)
        ]
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="{:.4g}".format))
    print(f"{table['decided'].sum()} of {table['cases'].sum()} decided")
