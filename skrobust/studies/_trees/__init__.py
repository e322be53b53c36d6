"""The study of the CoEvoRDT slides. `_experiments` is the file to read."""

from skrobust.studies._study import Study
from skrobust.studies._trees._experiments import EVIDENCE, EXPERIMENTS
from skrobust.studies._trees._figures import figures
from skrobust.studies._trees._profiles import PROFILES
from skrobust.studies._trees._published import PUBLISHED
from skrobust.studies._trees._tables import tables

STUDY = Study("Robust trees", PROFILES, EXPERIMENTS, EVIDENCE, PUBLISHED, tables, figures)
