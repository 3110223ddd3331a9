# A virtual environment knows its base, whether its program is a link or a copy, and finds its packages.
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import venv

REPORT = """import json, site, sys, sysconfig, old
print(json.dumps([sys.prefix, sys.base_prefix, sysconfig.get_path('purelib'), site.getsitepackages()[0]]))"""

for symlinks in (True, False):
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=symlinks)
        # The first release's environments have their packages here.
        (earlier := pathlib.Path(folder, "lib/pyweft3.14t/site-packages")).mkdir(parents=True)
        (earlier / "old.py").touch()
        script = '. "$0/bin/activate" && python -c "$1" && deactivate'
        report = json.loads(subprocess.check_output(["sh", "-c", script, folder, REPORT]))
        packages = f"{folder}/lib/python3.14t/site-packages"
        assert report == [folder, sys.base_prefix, packages, packages], report

# The library's files can be copied like any others.
with tempfile.TemporaryDirectory() as folder:
    copy = shutil.copytree(os.path.dirname(venv.__file__), f"{folder}/venv")
    assert os.stat(f"{copy}/scripts/common/activate").st_mode & 0o200
