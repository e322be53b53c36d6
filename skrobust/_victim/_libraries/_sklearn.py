"""What the adapters of scikit-learn's estimators share."""

from typing import ClassVar

from skrobust._victim._adapter import Adapter
from skrobust._victim._vetting import vet_settings

_COMMON_SETTINGS = """
    class_weight classes_ feature_names_in_ n_classes_ n_features_in_ n_jobs n_outputs_
    random_state verbose warm_start
"""


class SklearnAdapter(Adapter):
    """An adapter that refuses any parameter or fitted attribute that is not among its `settings`.

    When a release adds one, read how ``predict`` uses it before you add it to the list.
    """

    settings: ClassVar[str]
    is_trusted = True

    def vet(self) -> None:
        super().vet()
        vet_settings(self.estimator, {*_COMMON_SETTINGS.split(), *self.settings.split()})
