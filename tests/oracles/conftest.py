import functools
from pathlib import Path

import pytest
from checkpoints import RandomModel
from tools import Assay


def pytest_addoption(parser):
    parser.addoption(
        "--bin",
        type=Path,
        default=Path(__file__).parents[2] / "build" / "bin",
        help="the folder that holds our programs",
    )


@pytest.fixture(scope="session")
def assay(request, tmp_path_factory):
    return Assay(request.config.getoption("--bin"), tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """Gives the model of a name in checkpoints.CONFIGS, made on first use."""
    return functools.cache(lambda name: RandomModel(name, tmp_path_factory.mktemp(name)))
