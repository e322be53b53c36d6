"""The mixed-integer program of Kantchelian et al. (2016), as a baseline and an oracle.

It has a binary for each threshold, ordered within its column, and a variable for each leaf. It
reads a LightGBM of numeric columns from the library's own dump, and shares no code with skrobust.
To be fair to it, only the thresholds and leaves that a row can reach get a variable.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp


def least_cost_of_flip(trees, x, lower, upper, fixed, per_unit, budget, minimise):
    """Return the cost of a flip within the budget, or infinity. With `minimise`, the least one.

    `trees` is ``dump_model()["tree_info"]``. A moved column costs ``fixed + per_unit * |move|``.
    """
    tests, leaves, rows = {}, [], []  # a row is (terms, least, greatest)

    def visit(node):
        """Return the reachable leaves below a node."""
        if "leaf_value" in node:
            leaves.append(node["leaf_value"])
            return [("leaf", len(leaves) - 1)]
        column, threshold = node["split_feature"], node["threshold"]
        if upper[column] <= threshold or lower[column] > threshold:
            return visit(node["left_child" if upper[column] <= threshold else "right_child"])
        goes_left = ("test", tests.setdefault((column, threshold), len(tests)))
        left, right = visit(node["left_child"]), visit(node["right_child"])
        rows.append(({**dict.fromkeys(left, 1), goes_left: -1}, -np.inf, 0))
        rows.append(({**dict.fromkeys(right, 1), goes_left: 1}, -np.inf, 1))
        return left + right

    for tree in trees:
        reachable = visit(tree["tree_structure"])
        rows.append((dict.fromkeys(reachable, 1), 1, 1))
    ordered = sorted(tests)
    for one, other in zip(ordered, ordered[1:], strict=False):  # noqa: RUF007
        if one[0] == other[0]:
            rows.append(({("test", tests[one]): 1, ("test", tests[other]): -1}, -np.inf, 0))
    # Crossing a threshold costs the way from the one before it, and the first also the fixed cost.
    costs, offset, reached = np.zeros(len(tests) + len(leaves)), 0.0, {}
    for column, threshold in sorted(tests, key=lambda test: abs(test[1] - x[test[0]])):
        is_up = x[column] <= threshold
        cost = fixed[column] + per_unit[column] * abs(threshold - x[column])
        extra, reached[column, is_up] = cost - reached.get((column, is_up), 0), cost
        costs[tests[column, threshold]] = -extra if is_up else extra
        offset += extra * is_up
    score = sum(_value_at(tree["tree_structure"], x) for tree in trees)
    margin = {("leaf", at): -np.sign(score) * value for at, value in enumerate(leaves)}
    rows.append((margin, 0, np.inf))
    rows.append(({("test", at): costs[at] for at in range(len(tests))}, -np.inf, budget - offset))
    entries = [
        (row, at + len(tests) * (kind == "leaf"), factor)
        for row, (terms, _, _) in enumerate(rows)
        for (kind, at), factor in terms.items()
    ]
    row, column, factor = zip(*entries, strict=True)
    matrix = sparse.csr_array((factor, np.int32([row, column])), shape=(len(rows), len(costs)))
    found = milp(
        costs * minimise,
        constraints=LinearConstraint(matrix, [row[1] for row in rows], [row[2] for row in rows]),
        integrality=np.arange(len(costs)) < len(tests),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return costs @ found.x + offset if found.success else np.inf


def _value_at(node, x):
    while "leaf_value" not in node:
        node = node[
            "left_child" if x[node["split_feature"]] <= node["threshold"] else "right_child"
        ]
    return node["leaf_value"]
