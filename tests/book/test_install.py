"""Install the package from a wheel and from git, and run it outside the checkout."""

import re
import subprocess
import sys
from importlib.metadata import distributions

import pytest

from support import LECTURE
from support.building import copy_sources

SMOKE_TEST_SCRIPT = """
import sys; sys.path.insert(0, "installed")
from scipy import stats
import ecolik
from ecolik.explorer import Control, Explorer, View

n, k = ecolik.data.load("tadpoles").values()
nll = lambda a, h: -stats.binom.logpmf(k, n, a / (1 + a * h * n)).sum()
fit = ecolik.fit(nll, dict(a=0.5, h=0.01))
html = Explorer("e", lambda x: View([], {}), {"x": Control("x", [1])}, {"p": {"x": 1}}, "p", "a")
print(ecolik.__file__, f"{fit.estimate['a']:.4f}", "currentScript" in html._repr_html_())
"""


def run_command(working_directory, *command):
    return subprocess.check_output(command, cwd=working_directory, text=True)


@pytest.mark.parametrize(
    "install_method", ["wheel", pytest.param("git", marks=pytest.mark.further)]
)
def test_installed_package_runs_and_excludes_book_tooling(tmp_path, install_method):
    source = tmp_path / "source"
    source.mkdir()
    copy_sources(source, "pyproject.toml", "README.md", "src", "book")
    pip = [sys.executable, "-m", "pip"]
    offline_options = ["--no-index", "--no-deps", "--no-build-isolation"]
    if install_method == "wheel":
        run_command(tmp_path, *pip, "wheel", *offline_options, source)
        target = next(tmp_path.glob("*.whl"))
    else:
        identity_options = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], [*identity_options, "commit", "-m", "Test"]):
            run_command(source, "git", *command)
        target = f"git+{source.as_uri()}"
    run_command(tmp_path, *pip, "install", *offline_options, "--target", "installed", target)

    module_path, estimate, has_script = run_command(
        tmp_path, sys.executable, "-c", SMOKE_TEST_SCRIPT
    ).split()
    assert module_path.endswith("installed/ecolik/__init__.py")
    assert (estimate, has_script) == (f"{LECTURE['tadpoles']['a']:.4f}", "True")
    (distribution,) = distributions(path=[str(tmp_path / "installed")])
    dependencies = {
        requirement.split(">")[0]
        for requirement in distribution.requires
        if "extra ==" not in requirement
    }
    assert dependencies == {"numpy", "scipy", "matplotlib"}
    installed_paths = [str(path) for path in distribution.files]
    assert "ecolik/data/LICENSE.txt" in installed_paths
    assert not re.search("bookbuild|ecolabs", " ".join(installed_paths))
