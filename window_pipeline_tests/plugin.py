"""The example plug-in, installed from a copy into a folder of its own."""

import os
import shutil
import subprocess
import sys

from window_pipeline_tests.harness import ROOT

SOURCE = ROOT / "docs" / "examples" / "plugin"


def install(folder, project, source=SOURCE):
    """Add its profile to the project, and return the variables under which it is installed."""
    copy = shutil.copytree(source, folder / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", folder / "installed", copy], check=True)
    shutil.copytree(copy / "project", project, dirs_exist_ok=True)
    shutil.rmtree(copy)
    (project / "data" / "claims").mkdir(parents=True)
    paths = (str(folder / "installed"), os.environ.get("PYTHONPATH"))
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
