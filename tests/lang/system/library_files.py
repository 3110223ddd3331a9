import importlib.resources
import inspect
import json.decoder
import os
import pathlib

folder = pathlib.Path(json.__file__).parent
file = folder / "decoder.py"
print(folder.is_dir(), file.is_file(), (folder / "absent.py").exists())  # prints: True True False
print("decoder.py" in os.listdir(folder), file in folder.glob("d*.py"))  # prints: True True
print(file.read_text(encoding="utf-8") == inspect.getsource(json.decoder))  # prints: True
print(file.stat().st_size == len(file.read_bytes()), os.access(file, os.R_OK))  # prints: True True
print(file.samefile(json.decoder.__file__), file.samefile(json.__file__))  # prints: True False
print((importlib.resources.files("json") / "decoder.py").read_bytes() == file.read_bytes())  # prints: True
