"""Run .github/publish-notebooks against a local bare repository."""

import subprocess

import pytest

from support import ROOT


def run_git(directory, *arguments):
    identity_options = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity_options, *arguments], cwd=directory, text=True)


@pytest.fixture
def remote(tmp_path):
    run_git(tmp_path, "init", "--bare", "remote")
    return tmp_path / "remote"


def run_publish_script(remote, name):
    """Publish a new directory that contains only `name`.ipynb. Return the CompletedProcess."""
    directory = remote.with_name(name)
    directory.mkdir()
    (directory / f"{name}.ipynb").touch()
    script = ROOT / ".github" / "publish-notebooks"
    return subprocess.run([script, directory, remote, "abc123"], capture_output=True, text=True)


def test_script_creates_and_overwrites_notebooks_branch(remote):
    for name in ("first", "second"):
        assert run_publish_script(remote, name).returncode == 0
        assert run_git(remote, "ls-tree", "--name-only", "notebooks") == f"{name}.ipynb\n"


@pytest.mark.parametrize("after_publishing", [False, True])
def test_script_does_not_overwrite_foreign_commits(remote, after_publishing):
    if after_publishing:
        run_publish_script(remote, "work")
    run_git(remote.parent, "init", "-b", "notebooks", "work")
    run_git(remote.with_name("work"), "commit", "--allow-empty", "-m", "My notes")
    run_git(remote.with_name("work"), "push", remote, "notebooks")

    result = run_publish_script(remote, "next")
    assert result.returncode == 1 and "was not modified" in result.stdout
    assert run_git(remote, "log", "-1", "--format=%s", "notebooks") == "My notes\n"
