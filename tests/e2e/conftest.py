import pytest


@pytest.fixture(params=["declared", "observed"])
def run_flags(request):
    """Every promise about declared steps holds whether or not they are observed too."""
    return ["--no-observe"] if request.param == "declared" else []
