import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAGA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder of public reference files, which the repository does not hold."""
    if not os.environ.get("SAGA_TEST_DATA"):
        pytest.skip("SAGA_TEST_DATA is not set")
    return Path(os.environ["SAGA_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def saga():
    """Run the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "saga_engine", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=False, **options)

    return run
