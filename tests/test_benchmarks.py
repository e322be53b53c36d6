"""Each benchmark runs at a tiny size, with no data folder."""

import runpy
import sys
from pathlib import Path

import pytest

NAMES = sorted(path.stem for path in Path(__file__).parents[1].glob("benchmarks/[!_]*.py"))


@pytest.mark.parametrize("name", NAMES)
def test_tiny(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SKROBUST_DATA", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))  # ART writes its settings there on import
    monkeypatch.setattr(sys, "argv", [name, "--tiny"])
    runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    printed = capsys.readouterr().out
    assert "## " in printed and "Empty DataFrame" not in printed
