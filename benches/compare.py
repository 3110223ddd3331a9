"""Times kernels.py on pyweft and on CPython, turn and turn about: compare.py PYWEFT CPYTHON."""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

KERNELS = Path(__file__).with_name("kernels.py")
ROUNDS = 3


def output(python: str, *arguments: str) -> str:
    return subprocess.run([python, KERNELS, *arguments], capture_output=True, text=True, check=True).stdout


def main(pyweft: str, cpython: str) -> None:
    speeds, gains = [], []
    print(f"{'kernel':16}{'speed':>8}{'two threads':>14}")
    for name in output(cpython, "--list").split():
        setups = [(cpython, "1"), (pyweft, "1"), (pyweft, "2")]
        rounds = [[output(python, name, threads).split(" ", 1) for python, threads in setups] for _ in range(ROUNDS)]
        if any(theirs[1] != ours[1] for theirs, ours, _ in rounds):
            sys.exit(f"{name}: the results differ")
        reference, one, two = (min(float(seconds) for seconds, _ in runs) for runs in zip(*rounds, strict=True))
        speeds.append(reference / one)
        gains.append(2 * one / two)
        print(f"{name:16}{speeds[-1]:8.2f}{gains[-1]:14.2f}", flush=True)
    print(f"{'geometric mean':16}{geometric_mean(speeds):8.2f}{geometric_mean(gains):14.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
