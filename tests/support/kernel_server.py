"""Fork server: preload the slow libraries, then fork a kernel for each connection file on stdin."""

import gc
import importlib
import os
import sys

from ipykernel.kernelapp import IPKernelApp

gc.set_threshold(100_000)  # fewer collections make the imports faster
os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"  # ipykernel's default
for module_name in ["matplotlib.pyplot", "pandas", "scipy.signal", "scipy.stats"]:
    importlib.import_module(module_name)
gc.freeze()

for line in sys.stdin:
    if os.fork() == 0:
        connection_file = line.strip()
        IPKernelApp.launch_instance(["-f", connection_file, "--HistoryManager.enabled=False"])
        os._exit(0)
