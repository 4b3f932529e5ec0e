"""Compare a reference image with a predicted one."""

import sys

import lazy_loader

__version__ = "0.1.0"

# The stub beside this file lists the public names, for type checkers and for loading on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# A pickled result names the module of each of its classes. All that lived in these have a public name here.
_FORMER_MODULES = {
    "_api": "audit dose_results evaluation history identify result",
    "_datasets": "dvh_errors models run_log summary",
    "_diagnosis": "cross_check formulas formulas.search residuals residuals.extremes",
}
_former = [f"{folder}.{name}" for folder, names in _FORMER_MODULES.items() for name in names.split()]
for _name in (*_FORMER_MODULES, *_former, "_engine.moment_sums", "dose.histogram"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
