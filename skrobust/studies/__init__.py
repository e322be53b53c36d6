"""The experiments of the CoEvoRDT and D-Layers papers, with the published figures beside ours."""

from skrobust.studies._run import rebuild_study, run_study
from skrobust.studies._study import StudyError

__all__ = ["StudyError", "rebuild_study", "run_study"]
