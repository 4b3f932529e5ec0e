import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import run_python

LARGE = "import numpy as np, imgmetrics as im; x = np.zeros(3_000_000)\n"


def test_callers_threads_do_not_interfere():
    reference = np.zeros(2_000_000)
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda error: im.compare(reference, reference + error)["rmse"], range(16)))
    assert values == list(range(16))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    code = (
        "import multiprocessing, threading\n"
        "def score(error): return im.rmse(x, x + error, threads=2), threading.active_count()\n"
        "score(0)\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool: outcomes = pool.map(score, [1, 2])\n"
        "print([(value, threads > 1) for value, threads in outcomes])"
    )
    assert run_python(LARGE + code) == "[(1.0, True), (2.0, True)]"


def test_a_result_can_be_computed_while_the_interpreter_exits():
    assert (
        run_python(LARGE + "import atexit; im.mse(x, x); atexit.register(lambda: print(im.mse(x, x + 2)))")
        == "4.0"
    )
