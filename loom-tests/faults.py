#!/usr/bin/env python3
"""Show that the loom models can fail: plant small faults in a copy of the source, and switch on one at a time.

usage: faults.py [WORD ...]    (only the faults whose names contain one of the words)

The faults are listed in faults.toml. Exits with 0 if a model catches each, and passes without it.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "faults"
FOLDERS = ("runtime", "objects", "macros", "system", "loom-tests")
SWITCH = "PYWEFT_FAULT"
SECONDS_PER_RUN = 300


class Fault(NamedTuple):
    name: str
    file: str
    correct: str
    faulty: str
    models: str


class Model(NamedTuple):
    binary: str
    name: str


def plant(source: str, faults: list[Fault]) -> str:
    """Makes each fault's expression a choice at run time, so that one build serves for all of them."""
    for fault in faults:
        if source.count(fault.correct) != 1:
            sys.exit(f"{fault.name}: {fault.file} must contain {fault.correct!r} exactly once")
    for fault in sorted(faults, key=lambda fault: source.index(fault.correct), reverse=True):
        is_on = f'std::env::var_os("{SWITCH}").is_some_and(|it| it == "{fault.name}")'
        source = source.replace(fault.correct, f"(if {is_on} {{ {fault.faulty} }} else {{ {fault.correct} }})", 1)
    return source


def make_copy(faults: list[Fault]) -> None:
    """A workspace of the models and what they need, so that the real source is never changed."""
    for folder in FOLDERS:
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, COPY / folder, symlinks=True)
    shutil.copy(ROOT / "Cargo.lock", COPY)
    tables = re.split(r"(?m)^(?=\[)", (ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    shared = "".join(table for table in tables if table.startswith(("[workspace.", "[profile.dev")))
    workspace = '[workspace]\nmembers = ["loom-tests", "loom-tests/objects"]\nresolver = "3"\n'
    (COPY / "Cargo.toml").write_text(workspace + shared, encoding="utf-8")
    for file in {fault.file for fault in faults}:
        planted = plant((ROOT / file).read_text(encoding="utf-8"), [fault for fault in faults if fault.file == file])
        (COPY / file).write_text(planted, encoding="utf-8")


def build() -> list[Model]:
    """A fault that does not compile is an error, not a catch."""
    command = ["cargo", "test", "--no-run", "--test", "models", "--message-format", "json-render-diagnostics"]
    built = subprocess.run(command, cwd=COPY, capture_output=True, text=True, check=False)
    if built.returncode != 0:
        sys.exit(built.stderr)
    models: list[Model] = []
    for binary in filter(None, (json.loads(line).get("executable") for line in built.stdout.splitlines())):
        listing = subprocess.run([binary, "--list"], capture_output=True, text=True, check=True).stdout
        models.extend(Model(binary, name) for name in re.findall(r"(?m)^(\S+): test$", listing))
    return models


@functools.cache
def passes(model: Model, fault_name: str) -> bool:
    command, environment = [model.binary, "--exact", model.name], os.environ | {SWITCH: fault_name}
    run = subprocess.run(command, env=environment, capture_output=True, timeout=SECONDS_PER_RUN, check=False)
    return run.returncode == 0


def catcher(fault: Fault, models: list[Model]) -> Model | None:
    model = next((it for it in models if fault.models in it.name and not passes(it, fault.name)), None)
    if model and not passes(model, ""):
        sys.exit(f"{model.name} fails without any fault")
    return model


def main(words: list[str]) -> int:
    listed = tomllib.loads((ROOT / "loom-tests/faults.toml").read_text(encoding="utf-8"))
    faults = [Fault(name, **fields) for name, fields in listed.items()]
    chosen = [fault for fault in faults if not words or any(word in fault.name for word in words)]
    if not chosen:
        sys.exit(__doc__)
    make_copy(faults)
    models, caught = build(), 0
    for fault in chosen:
        model = catcher(fault, models)
        caught += model is not None
        print(f"{fault.name:48}{model.name if model else 'NOT CAUGHT'}", flush=True)
    print(f"loom caught {caught} of {len(chosen)} faults")
    return 0 if caught == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
