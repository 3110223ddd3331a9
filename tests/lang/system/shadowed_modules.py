"""A script's own file that hides a standard module is named in the error."""

import pathlib
import subprocess
import sys
import tempfile

with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "fractions.py").write_text("")
    script = pathlib.Path(folder, "main.py")
    for source in "from fractions import Fraction", "import fractions; fractions.Fraction":
        script.write_text(source)
        errors = subprocess.run([sys.executable, "-B", script], capture_output=True, text=True).stderr
        assert "fractions.py' since it has the same name as the standard library module" in errors, errors
