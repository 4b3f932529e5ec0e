import importlib
import os
import platform
import sys
from importlib.metadata import distributions

# Imported on demand, so that a section runs wherever its own peers are installed.
SECTIONS = {
    "compare": "arrays.compare",
    "mse": "arrays.mse",
    "layouts": "arrays.layouts",
    "small": "arrays.small",
    "everyday": "sweep.everyday",
    "sweep": "sweep.sweep",
    "batch": "groups.batch",
    "labels": "groups.labels",
    "explain": "explaining.explain",
    "ssim": "windows.ssim",
    "perceptual": "windows.perceptual",
    "evaluate": "windows.evaluate",
    "lpips": "pictures.lpips",
    "colour": "pictures.colour",
    "fields": "pictures.fields",
    "fsim": "pictures.fsim",
    "frc": "pictures.frc",
    "series": "pictures.series",
    "tensors": "tensors.on_the_host",
    "gpu": "tensors.on_a_gpu",
    "cores": "cores.cores",
    "gamma": "doses.gamma",
    "dvh": "doses.dvh",
    "defects": "regression.defects",
    "check": "regression.check",
    "pytest": "regression.suites",
    "streaming": "large.streaming",
    "cluster": "large.cluster",
    "interfaces": "interfaces.interfaces",
    "command": "processes.command",
    "start": "processes.start",
    "memory": "processes.memory",
}
PACKAGES = (
    "numpy",
    "numba",
    "scikit-image",
    "opencv-contrib-python-headless",
    "torch",
    "torchmetrics",
    "triton",
)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"There is no section {', '.join(unknown)}. Choose from: {', '.join(SECTIONS)}.")
installed = {each.name: each.version for each in distributions()}
versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {versions}")
for name in sys.argv[1:] or SECTIONS:
    module, function = SECTIONS[name].split(".")
    getattr(importlib.import_module(f"benchmarks.{module}"), function)()
