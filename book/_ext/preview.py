"""Serve the book, and poll the sources' mtimes to rebuild it on a change. Run by `make live`."""

import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from livereload import Server
from livereload.handlers import LiveReloadHandler
from livereload.watcher import Watcher
from tornado.ioloop import IOLoop

from bookbuild.sources import list_files

POLL_INTERVAL_SECONDS = 0.1
# Delay before the next worker starts, so that its imports do not slow the browser's reload.
WORKER_RESTART_DELAY_SECONDS = 1
WORKER_COMMAND = [sys.executable, str(Path(__file__).with_name("build_worker.py"))]
EXTENSION_DIRECTORY = "book/_ext"
SOURCE_DIRECTORIES = ("book", "src/ecolik", "src/ecolabs")


class NullWatcher(Watcher):
    """Disables livereload's polling, which waits for a browser and debounces reloads."""

    def start(self, callback: Callable[[], None]) -> bool:
        return True


def get_mtimes(*directories: str) -> dict[Path, int]:
    """Return the mtime, in nanoseconds, of each `_*.yml` file and each file in `directories`."""
    paths = list(Path().glob("_*.yml"))
    for directory in directories:
        paths += list_files(Path(directory))
    mtimes = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # an editor may be replacing the file
            mtimes[path] = path.stat().st_mtime_ns
    return mtimes


def run_rebuild_loop(on_success: Callable[[], None]) -> None:
    """Rebuild after every change to a source, and call `on_success` after each successful build.

    The build is incremental if the previous one succeeded and only Markdown files have changed.
    """
    built_mtimes: dict[Path, int] = {}
    succeeded = False
    while True:
        extension_mtimes = get_mtimes(EXTENSION_DIRECTORY)
        with subprocess.Popen(WORKER_COMMAND, stdin=subprocess.PIPE, text=True) as worker:
            while (current_mtimes := get_mtimes(*SOURCE_DIRECTORIES)) == built_mtimes:
                time.sleep(POLL_INTERVAL_SECONDS)
            if get_mtimes(EXTENSION_DIRECTORY) != extension_mtimes:
                continue  # the worker has imported an outdated version of the extension
            changed_paths = {path for path, _ in current_mtimes.items() ^ built_mtimes.items()}
            # These mtimes predate the build, so a save during the build triggers another.
            built_mtimes = current_mtimes
            is_incremental = succeeded and all(path.suffix == ".md" for path in changed_paths)
            worker.communicate("incremental\n" if is_incremental else "full\n")
        # A failed build prints its own errors, and the server keeps serving the existing pages.
        succeeded = worker.returncode == 0
        if succeeded:
            on_success()
            time.sleep(WORKER_RESTART_DELAY_SECONDS)


if __name__ == "__main__":
    event_loop = IOLoop.current()

    def reload_browsers() -> None:
        event_loop.add_callback(LiveReloadHandler.reload_waiters, "*")

    threading.Thread(target=run_rebuild_loop, args=[reload_browsers], daemon=True).start()
    port = int(sys.argv[1])
    Server(watcher=NullWatcher()).serve(root="_build/html", host="127.0.0.1", port=port)
