#!/usr/bin/env python3
"""Show that the loom models can fail: apply small faults to a copy of the runtime, one at a time.

usage: faults.py [WORD ...]    (only the faults whose names contain one of the words)

Exits with 0 if the models pass as they are, and fail for every fault.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "faults"
SOURCE = COPY / "runtime" / "src"
SECONDS_PER_RUN = 300


class Fault(NamedTuple):
    name: str
    file: str
    correct: str
    faulty: str
    models: str


FAULTS = [
    Fault("skipped unlink", "registry.rs", "Some(newer) => self.node_mut(newer).older = older,",
          "Some(_) => {}", "registry"),
    Fault("registration after shutdown", "interpreter.rs", "world.is_shut_down = true;", "", "registry"),
    Fault("attach ignores a stop", "attachment.rs", "self.enter(self.wait_until_free(self.interpreter.world.lock()));",
          "self.enter(self.interpreter.world.lock());", "registry"),
    Fault("stopper is not woken", "attachment.rs", "if world.stop.is_some() {", "if false {", "registry"),
    Fault("dropped wake-up of a sleeper", "thread.rs", "self.parker.unpark();", "", "interrupts"),
    Fault("weakened request", "thread.rs", "fetch_or(requests.0, Release)", "fetch_or(requests.0, Relaxed)",
          "interrupts"),
    Fault("injection into an ended thread", "inbox.rs", "is_closed: close || inbox.is_closed", "is_closed: false",
          "interrupts"),
    Fault("delivery forgets a cancellation", "inbox.rs", " && inbox.cancellation.is_none()", "", "interrupts"),
    Fault("timeout outlives its scope", "interrupt.rs", "self.state().withdraw(ticket)", "None", "interrupts"),
    Fault("shield gives way to an interrupt", "interrupt.rs", "mask <= Mask::Exit", "mask <= Mask::Shield",
          "interrupts"),
    Fault("interrupt beats a grant", "wait.rs", "_ if blocker.withdraw() => Wake::Granted,",
          "_ if blocker.withdraw() && false => Wake::Granted,", "waits"),
    Fault("dropped wake-up of a waiter", "queue.rs", "self.parker.unpark();", "", "waits"),
    Fault("weakened lock release", "lock.rs", "(LOCKED, 0, Release, Relaxed)", "(LOCKED, 0, Relaxed, Relaxed)",
          "waits"),
    Fault("no fence on attach", "attachment.rs", "fence(SeqCst);", "", "reclamation"),
    Fault("no fence before a lone free", "reclaim.rs", "fence(SeqCst);", "", "reclamation"),
    Fault("weakened census", "interpreter.rs", "| orphans, Release)", "| orphans, Relaxed)", "reclamation"),
    Fault("no flush on detach", "attachment.rs", "self.increments.flush();", "", "reclamation"),
    Fault("no make_real", "counting.rs", "if self.increments.cancel(object) {", "if false {", "reclamation"),
    Fault("batch ripens a round early", "world.rs", " + u64::from(is_running)", "", "reclamation"),
    Fault("orphans are not announced", "world.rs", " || (position == 0 && !self.orphans.is_empty())", "",
          "reclamation"),
]  # fmt: skip


def make_copy() -> None:
    """A workspace of the runtime and its models alone, so that the real source is never changed."""
    for folder in ("runtime", "system", "loom-tests"):
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, COPY / folder, symlinks=True, copy_function=shutil.copy)
    shutil.copy(ROOT / "Cargo.lock", COPY)
    tables = re.split(r"(?m)^(?=\[)", (ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    shared = "".join(table for table in tables if table.startswith(("[workspace.", "[profile.dev")))
    workspace = '[workspace]\nmembers = ["loom-tests"]\nresolver = "3"\n'
    (COPY / "Cargo.toml").write_text(workspace + shared, encoding="utf-8")


def failing_model(models: str) -> str | None:
    """The first of `models` that fails. A fault that does not compile is an error, not a catch."""
    command = ["cargo", "test", "--no-run", "--test", "models", "--message-format", "json-render-diagnostics"]
    build = subprocess.run(command, cwd=COPY, capture_output=True, text=True, check=False)
    if build.returncode != 0:
        sys.exit(build.stderr)
    binary = next(path for line in build.stdout.splitlines() if (path := json.loads(line).get("executable")))
    listing = subprocess.run([binary, "--list", models], capture_output=True, text=True, check=True).stdout
    for name in re.findall(r"(?m)^(\S+): test$", listing):
        run = subprocess.run([binary, "--exact", name], capture_output=True, timeout=SECONDS_PER_RUN, check=False)
        if run.returncode != 0:
            return name
    return None


def catch(fault: Fault) -> str | None:
    path = SOURCE / fault.file
    source = path.read_text(encoding="utf-8")
    if source.count(fault.correct) != 1:
        sys.exit(f"{fault.name}: {fault.file} must contain {fault.correct!r} exactly once")
    path.write_text(source.replace(fault.correct, fault.faulty), encoding="utf-8")
    try:
        return failing_model(f"{fault.models}::")
    finally:
        path.write_text(source, encoding="utf-8")


def main(words: list[str]) -> int:
    faults = [fault for fault in FAULTS if not words or any(word in fault.name for word in words)]
    if not faults:
        sys.exit(__doc__)
    make_copy()
    if broken := failing_model(""):
        sys.exit(f"{broken} fails without any fault")
    caught = 0
    for fault in faults:
        model = catch(fault)
        caught += model is not None
        print(f"{fault.name:36}{model or 'NOT CAUGHT'}", flush=True)
    print(f"loom caught {caught} of {len(faults)} faults")
    return 0 if caught == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
