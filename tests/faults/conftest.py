import os
import random

import pytest


@pytest.fixture
def rng(request):
    seed = os.environ.get("HASRUN_TEST_SEED", "1")
    print(f"HASRUN_TEST_SEED={seed}")
    return random.Random(seed + request.node.name)


@pytest.fixture
def long_form():
    return "HASRUN_TEST_LONG" in os.environ
