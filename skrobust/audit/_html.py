"""The report as HTML. Bars are plain elements, so the page needs no script and no image."""

import html
from typing import Any

import numpy as np

from skrobust.audit._sections import COLOURS, Section, Share, sections
from skrobust.audit._wording import printable

# Every rule is scoped and takes the text colour from its surroundings, which may be a notebook.
_STYLE = """
.skrobust { font: 14px/1.45 system-ui, sans-serif; max-width: 62em; }
.skrobust h1 { font-size: 1.6em; margin: 0 0 .3em; }
.skrobust h2 { font-size: 1.15em; margin: 1.7em 0 .2em; }
.skrobust p { margin: 0 0 .6em; overflow-wrap: anywhere; }
.skrobust .quiet { opacity: .7; }
.skrobust .scroll { overflow-x: auto; }
.skrobust table { border-collapse: collapse; margin: 0; font-variant-numeric: tabular-nums; }
.skrobust th, .skrobust td { text-align: left; padding: .3em 1.6em .3em 0; vertical-align: top; }
.skrobust tr.first td { border-top: 1px solid #8885; }
.skrobust .share { white-space: nowrap; }
.skrobust .track { width: 11em; height: .45em; background: #8882; }
.skrobust .track div { height: 100%; print-color-adjust: exact; }
.skrobust ul { margin: 1em 0; padding: .6em 1em .6em 2em; border-left: 4px solid #e08a1e;
  background: #e08a1e18; overflow-wrap: anywhere; }
"""


def page(report: Any) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark"><title>Robustness audit</title></head>\n'
        f'<body style="max-width: 54em; margin: 2em auto; padding: 0 1em">{fragment(report)}'
        "</body></html>\n"
    )


def fragment(report: Any) -> str:
    accuracy, *others = map(_section, sections(report))
    notes = "".join(f"<li>{_escaped(note)}</li>" for note in report.notes)
    return "\n".join(
        [
            # The last two classes keep notebooks from typesetting names with dollar signs.
            f'<div class="skrobust tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>',
            f"<h1>Robustness audit of {report.n_rows:,} rows</h1>",
            f"<p><b>Threat:</b> {_escaped(report.threat)}</p>",
            accuracy,
            f"<ul>{notes}</ul>" if notes else "",
            *others,
            "</div>",
        ]
    )


def _section(section: Section) -> str:
    header = "".join(f'<th scope="col">{name}</th>' for name in section.header)
    opening = {True: '<tr class="first">', False: "<tr>"}
    lines = "\n".join(
        f"{opening[any(line[: section.n_keys])]}{''.join(map(_cell, line))}</tr>"
        for line in section.without_repeats()
    )
    return (
        f'<h2>{section.title}</h2><p class="quiet">{section.caption}</p><div class="scroll">'
        f"<table><thead><tr>{header}</tr></thead><tbody>\n{lines}\n</tbody></table></div>"
    )


def _cell(value: Any) -> str:
    if not isinstance(value, Share) or np.isnan(value.value):
        return f"<td>{_escaped(value)}</td>"
    return (
        f'<td class="share"><b>{value.figure}</b> <small class="quiet">{value.interval}</small>'
        f'<div class="track"><div style="width: {value.value:.1%}; '
        f'background: {COLOURS[value.kind]}"></div></div></td>'
    )


def _escaped(value: Any) -> str:
    return html.escape(printable(value))
