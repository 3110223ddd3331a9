"""Runs each scenario once for each of its delivery points, interrupting it there, and looks for what that left behind."""

import gc
import os
import sys
import tempfile
import threading
import time
import traceback
import warnings

import countdown
import scenarios

import pyweft

PATIENCE = 60


def children():
    tasks = os.listdir("/proc/self/task")
    found = set()
    for task in tasks:
        try:
            with open(f"/proc/self/task/{task}/children") as file:
                found.update(file.read().split())
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found


def resources(folder):
    return {
        "descriptors": len(os.listdir("/proc/self/fd")),
        "children": children(),
        "files": os.listdir(folder),
        "threads": len(pyweft.threads()),
        "half-made modules": [name for name, module in sys.modules.items() if is_half_made(module)],
    }


def is_half_made(module):
    return getattr(getattr(module, "__spec__", None), "_initializing", False) and module is not sys.modules[__name__]


def leaks(before, folder):
    """Threads take a moment to end, and cycles must be collected."""
    deadline = time.monotonic() + 10
    while (after := resources(folder)) != before and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.001)
    return [f"{kind}: {after[kind]} after {before[kind]}" for kind in before if after[kind] != before[kind]]


def on_a_thread(work):
    """Gives what `work` raised, or `None`. A thread of its own shows a lock that an earlier one has kept."""
    raised = []

    def run():
        try:
            work()
        except pyweft.Cancelled:
            raised.append((pyweft.Cancelled, ""))
        except BaseException as error:
            raised.append((type(error), error))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    if thread.is_alive():
        raise AssertionError("it hangs:\n" + pyweft.format_threads())
    if raised and raised[0][1]:
        return raised[0][0], "".join(traceback.format_exception(raised[0][1]))
    return raised[0] if raised else None


def attempt(make, point, cancels, has_grace):
    """Says whether the scenario has that many points, and gives the faults."""
    scenario, was_reached = make(), [True]

    def start():
        countdown.start(point, cancels)

    def end():
        was_reached[0] = not countdown.end()

    faults, raised = [], on_a_thread(lambda: scenario.interrupted(start, end))
    if raised and not (was_reached[0] and issubclass(raised[0], scenario.may_raise)):
        faults.append(f"it raised {raised[1] or raised[0]}")
    if raised := on_a_thread(lambda: scenario.check(has_grace)):
        faults.append(f"afterwards: {raised[1] or raised[0]}")
    return was_reached[0], faults


def sweep(make, cancels, has_grace, folder):
    attempt(make, 10**9, cancels, has_grace)
    gc.collect()
    before = resources(folder)
    for point in range(10**9):
        was_reached, faults = attempt(make, point, cancels, has_grace)
        if faults := faults + leaks(before, folder):
            return [f"{make.__name__}, at point {point}: {fault}" for fault in faults]
        if not was_reached:
            print(f"{make.__name__}: {point} points")
            return [] if point >= 3 else [f"{make.__name__} has only {point} delivery points"]


def sweep_all(wanted, cancels, has_grace):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        outer, tempfile.tempdir = tempfile.tempdir, folder
        chosen = [make for make in scenarios.ALL if wanted in make.__name__]
        faults = [fault for make in chosen for fault in sweep(make, cancels, has_grace, folder)]
        tempfile.tempdir = outer
    return faults
