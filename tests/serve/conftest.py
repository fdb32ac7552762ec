import pytest

from support import served_models
from support.serving import Server


@pytest.fixture(scope="session")
def toolbox(tmp_path_factory):
    base = tmp_path_factory.mktemp("served") / "m"
    served_models.save_toolbox(base / "7")
    return base


@pytest.fixture(scope="session")
def scalers(tmp_path_factory):
    """Models that multiply by their key."""
    folder = tmp_path_factory.mktemp("scalers")
    return {factor: served_models.save_scaler(folder / str(factor), factor) for factor in (1, 2, 3)}


@pytest.fixture(scope="module")
def server(toolbox):
    with Server(toolbox) as running:
        yield running
