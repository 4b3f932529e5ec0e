import pytest

HEAD = (
    "import os, time, numpy as np, pytest\nLEVEL = int(os.environ.get('LEVEL', 0))\ndef flat(level): return "
    "np.full((8, 8), level, 'u1')\n"
)


@pytest.fixture
def project(pytester, monkeypatch):
    """Write test files, and give a function that runs them with some level of grey."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def write(**files):
        pytester.makepyfile(**{name: HEAD + body for name, body in files.items()})

        def run(*arguments, level=0):
            monkeypatch.setenv("LEVEL", str(level))
            return pytester.runpytest_subprocess("-p", "imgmetrics", "-p", "xdist", *arguments)

        return run

    return write
