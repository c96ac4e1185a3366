"""Execute exported notebooks in isolated kernels: offline, and without ecolik installed."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from jupyter_client import BlockingKernelClient, write_connection_file
from nbformat import v4

TIMEOUT_SECONDS = 300  # detects a hang, and is not a performance limit
ISOLATION_CODE_TEMPLATE = """
import importlib.util, os, socket
assert importlib.util.find_spec("ecolik") is None
socket.getaddrinfo = socket.socket.connect = None
os.chdir({working_directory!r})
"""
OUTPUT_MESSAGE_TYPES = ("stream", "display_data", "execute_result")


def prepare_isolated_python(directory):
    """Return the path of an interpreter without ecolik, and its environment variables.

    This is NOTEBOOK_PYTHON if that is set, and otherwise a new venv in `directory`.
    """
    if python := os.environ.get("NOTEBOOK_PYTHON"):
        return python, {"PYTHONPATH": ""}
    # PYTHONPATH exposes this environment's libraries without processing its .pth files, which
    # excludes the editable install of ecolik.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "env"], check=True)
    return str(directory / "env/bin/python"), {"PYTHONPATH": sysconfig.get_path("purelib")}


def install_isolated_kernelspec(directory):
    """Write a python3 kernelspec for the isolated interpreter. Return the JUPYTER_PATH value."""
    python, environment = prepare_isolated_python(directory)
    kernelspec = {
        "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "env": environment,
        "display_name": "Python 3",
        "language": "python",
    }
    (directory / "kernels/python3").mkdir(parents=True)
    (directory / "kernels/python3/kernel.json").write_text(json.dumps(kernelspec))
    return str(directory)


@contextlib.contextmanager
def start_notebook_runner(venv_parent_directory):
    """Start the fork server, and yield `run_notebook(notebook, working_directory)`.

    That function executes `notebook` in a new kernel, replaces its outputs in place and returns it.
    """
    python, environment = prepare_isolated_python(venv_parent_directory)
    server = subprocess.Popen(
        [python, "-P", Path(__file__).with_name("kernel_server.py")],
        stdin=subprocess.PIPE,
        env=os.environ | environment,
        text=True,
        process_group=0,
    )

    def run_notebook(notebook, working_directory):
        isolation_code = ISOLATION_CODE_TEMPLATE.format(working_directory=str(working_directory))
        with _start_kernel(server) as client:
            _execute_code(client, isolation_code)
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = _execute_code(client, cell.source)
        return notebook

    with server:
        yield run_notebook
        os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def _start_kernel(server):
    """Request a kernel from the fork server `server`, and yield a connected client."""
    # pytest's temporary paths can exceed the length limit of a Unix socket's path.
    with tempfile.TemporaryDirectory() as socket_directory:
        connection_file, connection_info = write_connection_file(
            f"{socket_directory}/kernel.json",
            transport="ipc",
            ip=f"{socket_directory}/kernel",
            key=secrets.token_hex().encode(),
        )
        print(connection_file, file=server.stdin, flush=True)
        client = BlockingKernelClient()
        client.load_connection_info(connection_info)
        client.start_channels(hb=False)
        try:
            client.wait_for_ready(TIMEOUT_SECONDS)
            yield client
        finally:
            client.execute("import os; os._exit(0)", reply=False)
            client.stop_channels()


def _execute_code(client, code):
    """Execute `code`, assert that it succeeded, and return its nbformat outputs."""
    messages = []
    reply = client.execute_interactive(code, output_hook=messages.append, timeout=TIMEOUT_SECONDS)
    assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
    return [
        v4.output_from_msg(message)
        for message in messages
        if message["msg_type"] in OUTPUT_MESSAGE_TYPES
    ]
