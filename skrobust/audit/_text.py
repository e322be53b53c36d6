"""The report in a terminal."""

import textwrap
from typing import Any

from skrobust.audit._sections import Section, sections
from skrobust.audit._wording import printable

_WIDTH = 100


def text(report: Any) -> str:
    blocks = [f"Robustness audit of {report.n_rows:,} rows\n{_wrapped(f'Threat: {report.threat}')}"]
    blocks += [_table(section) for section in sections(report)]
    if report.notes:
        blocks.append("\n".join(["Notes", *(_wrapped(f"- {note}", "  ") for note in report.notes)]))
    return "\n\n".join(blocks)


def _wrapped(sentence: str, indent: str = "") -> str:
    return textwrap.fill(printable(sentence), _WIDTH, subsequent_indent=indent)


def _table(section: Section) -> str:
    cells = [list(map(printable, line)) for line in [section.header, *section.without_repeats()]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return "\n".join([section.title, _wrapped(section.caption), *lines])
