from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and referees that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared, which holds the real data, is absent")
    return SHARED
