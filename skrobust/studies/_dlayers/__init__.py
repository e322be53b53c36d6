"""The study of the D-Layers paper. `_experiments` is the file to read."""

from skrobust.studies._dlayers._experiments import EVIDENCE, EXPERIMENTS
from skrobust.studies._dlayers._figures import figures
from skrobust.studies._dlayers._profiles import PROFILES
from skrobust.studies._dlayers._published import PUBLISHED
from skrobust.studies._dlayers._tables import tables
from skrobust.studies._study import Study

STUDY = Study("D-Layers", PROFILES, EXPERIMENTS, EVIDENCE, PUBLISHED, tables, figures)
