"""The `imgmetrics` process."""

import gc
import os

from imgmetrics.cli import main


def run() -> None:
    # Nothing here uses BLAS, whose threads spin at start-up on the cores that decode the files.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collections would walk numba's many long-lived objects again and again, at start-up and at exit.
    gc.set_threshold(1_000_000)
    try:
        main(prog_name="imgmetrics")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
