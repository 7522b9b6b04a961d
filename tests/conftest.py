"""Settings and fixtures for every test."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline, because an example may be the first to call a kernel and so compile it.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real data sets, which are not part of the repository."""
    folder = os.environ.get("COTERIE_DATA")
    if not folder:
        pytest.skip("set COTERIE_DATA to the folder of real data sets")
    return Path(folder)
