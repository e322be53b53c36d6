"""From cells to the tidy results, and from those to the files that a reader opens."""

import re
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from skrobust.studies._markdown import code, markdown
from skrobust.studies._store import Store
from skrobust.studies._study import find_study

_LABELS = ["experiment", "dataset", "method", "setting", "metric"]
_COLUMNS = """study profile experiment dataset partial method parameter setting repeat fold metric
value published evidence status error warnings seed train_rows test_rows version cell"""
_MAX_FAILURES_SHOWN = 20
_OWN_FILE = re.compile(r"^<!-- (tables/\w+\.md|figures/\w+\.png) -->$", re.MULTILINE)


def tidy_results(run: dict[str, Any], records: dict[str, dict[str, Any]]) -> pd.DataFrame:
    study = find_study(run["study"])
    shared = {"study": run["study"], "profile": run["profile"]}
    shared["version"] = run["versions"]["skrobust"]
    rows = []
    for entry in run["entries"]:
        record = records.get(entry["cell"], {"scores": {}, "error": "", "warnings": []})
        base = shared | entry | {"partial": entry["dataset"] in run["partial"]}
        base["status"] = "done" if record["scores"] else "failed" if record["error"] else "pending"
        base |= {"error": record["error"], "warnings": " ".join(record["warnings"])}
        for metric, value in (record["scores"] or {"": np.nan}).items():
            row = base | {"metric": metric, "value": value}
            row["published"] = study.published.get(tuple(row[name] for name in _LABELS), np.nan)
            row["evidence"] = study.evidence.get(metric, "measured") if metric else ""
            rows.append(row)
    results = pd.DataFrame(rows, columns=_COLUMNS.split())
    results.attrs = {name: value for name, value in run.items() if name != "entries"}
    return results


def write_report(store: Store, results: pd.DataFrame) -> None:
    """Write ``results.csv``, each table and figure, and ``report.md``, which has them all."""
    study, earlier = find_study(results.attrs["study"]), _earlier_files(store)
    store.write("results.csv", results.to_csv(index=False))
    done = results[results["status"] == "done"].copy()
    done.attrs = {}  # pandas copies them at every step
    sections = {"tables/settings.md": describe_run(results)}
    sections |= {f"tables/{name}.md": text for name, text in study.tables(done)}
    for name, text in sections.items():
        store.write(name, text)
    for name, figure in study.figures(done):
        image = BytesIO()
        figure.savefig(image, format="png", dpi=110)
        store.write(f"figures/{name}.png", image.getvalue())
        sections[f"figures/{name}.png"] = f"![{name}](figures/{name}.png)\n"
    parts = [f"<!-- {name} -->\n\n{text}" for name, text in sections.items()]
    store.write("report.md", "\n".join([f"# {study.title}\n", *parts]))
    for name in earlier - set(sections):  # they would pass for results of this run
        store.remove(name)


def _earlier_files(store: Store) -> set[str]:
    report = store.folder / "report.md"
    return set(_OWN_FILE.findall(report.read_text("utf-8", "replace") if report.is_file() else ""))


def describe_run(results: pd.DataFrame) -> str:
    """State the command, each cap, what is partial, missing or unfinished, and the versions."""
    run, cells = results.attrs, results.drop_duplicates("cell")
    lines = [f"```console\n{run['command']}\n```", progress_of(results)]
    if warned := (cells["warnings"] != "").sum():
        lines.append(f"{warned} cells gave a warning, such as a time limit met; see results.csv.")
    if run["partial"]:
        names = ", ".join(run["partial"])
        lines.append(
            f"Partial data, marked †, whose figures do not compare with a paper's: {names}."
        )
    if run["missing"]:
        lines.append(f"Missing data: {', '.join(run['missing'])}.")
    settings = pd.DataFrame(
        [
            [code(name), _shown(own["value"]), _shown(own["paper"]), own["meaning"]]
            for name, own in run["settings"].items()
        ],
        columns=["Setting", "This run", "Profile `paper`", "Meaning"],
    )
    settings.loc[settings["This run"] == settings["Profile `paper`"], "Profile `paper`"] = "same"
    lines.append(markdown(settings.set_index("Setting"), "l").strip())
    failed = cells[cells["status"] == "failed"].head(_MAX_FAILURES_SHOWN)
    if len(failed):
        table = failed.assign(error=failed["error"].map(code)).set_index("dataset")
        lines += ["Failed cells:", markdown(table[["method", "fold", "error"]], "l").strip()]
    versions = ", ".join(f"{name} {number}" for name, number in run["versions"].items())
    return "\n\n".join([*lines, f"Versions: {versions}.\n"])


def progress_of(results: pd.DataFrame) -> str:
    status = results.drop_duplicates("cell")["status"]
    text = f"{(status == 'done').sum()} of {len(status)} cells are done"
    if (status == "done").all():
        return f"{text}."
    return (
        f"{text}, {(status == 'failed').sum()} failed and {(status == 'pending').sum()} are "
        "pending, so some figures are absent or rest on fewer folds."
    )


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}={_shown(item)}" for name, item in value.items()) or "none"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
