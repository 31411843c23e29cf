import os

import pytest


@pytest.fixture
def long_form():
    return "HASRUN_TEST_LONG" in os.environ
