"""Runs programs with the JIT in a chosen mode."""

import re
import subprocess
import sys


def run(source, words="eager-program"):
    """Gives what the program printed, and what the JIT said."""
    done = subprocess.run([sys.executable, "-B", "-X", f"jit=stats,{words}", "-c", source], capture_output=True, text=True)
    assert done.returncode == 0 and "panicked" not in done.stderr, done.stderr
    return done.stdout.splitlines(), done.stderr


def compiled(said):
    return set(re.findall(r"^jit: (\S+) .*: compiled", said, re.MULTILINE))


def check(source, *hot):
    """Runs the program with all its code compiled, and shows what it printed. The JIT must have compiled `hot`."""
    printed, said = run(source)
    assert compiled(said) >= set(hot), said
    print(*printed, sep="\n")
