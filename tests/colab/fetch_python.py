"""Install Colab's version of Python from conda-forge. Usage: fetch_python.py TARGET_DIRECTORY"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install_python(target_directory):
    virtual_packages = rattler.VirtualPackage.detect()
    packages = await rattler.solve(
        ["conda-forge"], ["python=3.13", "pip"], virtual_packages=virtual_packages
    )
    await rattler.install(packages, target_directory, show_progress=False)


# The installation records its prefix verbatim, so the path must be absolute.
asyncio.run(install_python(Path(sys.argv[1]).resolve()))
