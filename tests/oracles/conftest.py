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
    parser.addoption(
        "--llama-cpp",
        type=Path,
        help="a recent checkout of llama.cpp, with llama-results in its build/bin",
    )


@pytest.fixture(scope="session")
def llama_cpp_checkout(request):
    folder = request.config.getoption("--llama-cpp")
    return folder or pytest.skip("no checkout of llama.cpp was given with --llama-cpp")


@pytest.fixture(scope="session")
def llama_results(request):
    """The checkout's program, or else the one on PATH."""
    folder = request.config.getoption("--llama-cpp")
    return folder / "build" / "bin" / "llama-results" if folder else "llama-results"


@pytest.fixture(scope="session")
def assay(request, tmp_path_factory):
    return Assay(request.config.getoption("--bin"), tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """Gives the model of a name in checkpoints.CONFIGS, made on first use."""
    return functools.cache(lambda name: RandomModel(name, tmp_path_factory.mktemp(name)))
