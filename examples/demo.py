"""Train CART and CoEvoRDT, prove what each withstands, and audit both. Run by ``make demo``."""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.audit import audit
from skrobust.metrics import adversarial_accuracy
from skrobust.tree import CoEvoRDTClassifier

data = load_breast_cancer(as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(
    data.data, data.target_names[data.target], random_state=0
)
threat = ThreatModel(0.05)

print("Breast cancer data. An attacker may move each measurement by 5% of its range.")
print("Training (the first run also compiles code, for about 20 seconds)...\n", flush=True)
models = {
    "CART": DecisionTreeClassifier(max_depth=4, random_state=0).fit(X_train, y_train),
    "CoEvoRDT": CoEvoRDTClassifier(threat, random_state=0).fit(X_train, y_train),
}
scores = {
    name: {
        "clean": model.score(X_test, y_test),
        "proven": adversarial_accuracy(model, X_test, y_test, threat, reference=X_train),
    }
    for name, model in models.items()
}
print(pd.DataFrame(scores).T.round(3), end="\n\n", flush=True)

report = audit(models, X_test, y_test, threat, reference=X_train, n_examples=2)
report.to_html("audit.html")
print("This report is also saved as audit.html.\n")
print(report)
