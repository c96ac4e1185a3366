"""Invalidate Sphinx's cached pages by content hash and timestamp, so that no output is stale."""

import hashlib
import os
import sys
import time
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from bookbuild.sources import get_package_directories, list_files

# The preview sets this variable, so that only the pages that were executed are written.
INCREMENTAL_ENV_VAR = "BOOK_INCREMENTAL"


def _hash_directory(directory: Path) -> str:
    """Return the SHA-256 hex digest of the names and contents of the files in `directory`."""
    digest = hashlib.sha256()
    for path in list_files(directory):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


# Computed at import, so that it matches the loaded code even if the files are edited afterwards.
EXTENSION_DIGEST = _hash_directory(Path(__file__).parent)


def setup(app: Sphinx) -> None:
    sys.path.insert(0, str(Path(app.srcdir, "src")))  # autodoc imports the package from here
    code_digest = EXTENSION_DIGEST + "".join(map(_hash_directory, get_package_directories(app)))
    # When an "env" config value changes, Sphinx rereads, and so executes, every page.
    app.add_config_value("code_digest", code_digest, "env")
    build_start_microseconds = time.time_ns() // 1000

    def clamp_read_times(app: Sphinx, env: BuildEnvironment) -> None:
        """Limit each page's read time to the start of the build.

        Sphinx records the time at which reading ends, and so would miss a save during execution.
        """
        for docname, read_time in list(env.all_docs.items()):
            env.all_docs[docname] = min(read_time, build_start_microseconds)

    app.connect("env-updated", clamp_read_times)
    if not os.environ.get(INCREMENTAL_ENV_VAR):
        app.connect("env-updated", _get_all_docnames)


def _get_all_docnames(app: Sphinx, env: BuildEnvironment) -> set[str]:
    """Make Sphinx write every page, because it detects broken links only in the write phase."""
    return env.found_docs
