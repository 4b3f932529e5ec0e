"""Let pickled results open, which name the modules that their classes had in an earlier release."""

import sys
from types import ModuleType

_FORMER = (
    *("_api", "_api.audit", "_api.dose_results", "_api.evaluation", "_api.history", "_api.identify"),
    *("_api.result", "_datasets", "_datasets.dvh_errors", "_datasets.models", "_datasets.run_log"),
    *("_datasets.summary", "_diagnosis", "_diagnosis.cross_check", "_diagnosis.formulas"),
    *("_diagnosis.formulas.search", "_diagnosis.residuals", "_diagnosis.residuals.extremes"),
    *("_engine.moment_sums", "dose.histogram"),
)


class _FormerModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        """Find a class by its public name, which each class in a result has."""
        if not name[0].isupper():
            raise AttributeError(name)
        return getattr(sys.modules["imgmetrics"], name)


def register_former_modules() -> None:
    for name in _FORMER:
        sys.modules[f"imgmetrics.{name}"] = _FormerModule(f"imgmetrics.{name}")
