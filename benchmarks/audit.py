"""What an audit and a regret search cost."""

import time

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks._common import made_up, run, seconds
from skrobust import ThreatModel
from skrobust.audit import audit
from skrobust.datasets import load_dataset, load_tree_task
from skrobust.metrics import make_regret_scorer
from skrobust.threat import AnyOf


def adult(options):
    """A 100-tree forest on 10,000 rows of adult. Target: under 60 s, and within a time limit."""
    if options.tiny:
        X, y = made_up()
        model, n_test = RandomForestClassifier(5, random_state=0), 50
        threats = {"numbers 5%": ThreatModel(0.05)}
    else:
        table = load_dataset("adult", data_dir=options.data_dir)
        X, y, n_test = table.data, table.target, 10_000
        categories = make_column_selector(dtype_include="category")
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer((encoder, categories), remainder="passthrough")
        model = make_pipeline(columns, RandomForestClassifier(100, random_state=0))
        free = {"workclass": AnyOf(), "occupation": AnyOf()}
        threats = {
            "numbers 5%": ThreatModel(0.05),
            "and two categories": ThreatModel(0.05, features=free),
        }
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=n_test, random_state=0)
    model.fit(X_train, y_train)
    for name, threat in threats.items():
        audit(model, X_test[:20], y_test[:20], threat, reference=X_train, time_limit=5, verbose=0)
        for limit in [{}, {"time_limit": 10}]:
            wall, cpu = time.perf_counter(), time.process_time()
            report = audit(model, X_test, y_test, threat, reference=X_train, verbose=0, **limit)
            yield {
                "threat": name,
                "time_limit": limit.get("time_limit", "default"),
                "seconds": time.perf_counter() - wall,
                "cpu_seconds": time.process_time() - cpu,
                **report.to_frame().iloc[0][["clean", "attacked", "proven", "upper_bound"]],
            }


def regret(options):
    """Max regret of a second model on the same rows, for which the oracle's scores are cached."""
    if options.tiny:
        X, y = made_up()
    else:
        task = load_tree_task("diabetes", data_dir=options.data_dir)
        X, y = task.data, task.target
    first, second = (DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, y) for d in (2, 3))
    make_regret_scorer(0.05, reference=X, n_perturbations=0)(first, X, y)
    settings = {"default": {}, "published": {"n_perturbations": 100} if options.tiny else {}}
    for protocol, arguments in settings.items():
        scorer = make_regret_scorer(0.05, reference=X, protocol=protocol, **arguments)
        cold = seconds(lambda scorer=scorer: scorer(first, X, y), repeats=1)
        start = time.perf_counter()
        found = -scorer(second, X, y)
        warm = time.perf_counter() - start
        yield {"protocol": protocol, "regret": found, "first_s": cold, "second/first": warm / cold}


if __name__ == "__main__":
    run([adult, regret], __doc__)
