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
    parser.addoption(
        "--chat-templates",
        type=Path,
        help="a folder of further chat templates, each named OWNER-MODEL.jinja",
    )


@pytest.fixture(scope="session")
def llama_cpp_checkout(request):
    folder = request.config.getoption("--llama-cpp")
    if folder is None or not (folder / "src" / "models" / "deepseek4.cpp").exists():
        pytest.skip("--llama-cpp names no checkout of llama.cpp that has DeepSeek V4")
    return folder


@pytest.fixture
def llama_results(request):
    """Gives the program for a model's name. The one on PATH may be older than DeepSeek V4."""

    def find(name):
        if request.config.getoption("--llama-cpp") is None and not name.startswith("deepseek4"):
            return "llama-results"
        return request.getfixturevalue("llama_cpp_checkout") / "build" / "bin" / "llama-results"

    return find


@pytest.fixture(scope="session")
def assay(request, tmp_path_factory):
    return Assay(request.config.getoption("--bin"), tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """Gives the model of a name in checkpoints.CONFIGS, made on first use."""
    return functools.cache(lambda name: RandomModel(name, tmp_path_factory.mktemp(name)))
