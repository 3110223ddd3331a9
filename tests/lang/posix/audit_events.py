# An audit hook hears of a call first, and can stop it.
import os
import sys


def refuse(event, args):
    if event in ("os.remove", "os.system"):
        raise RuntimeError(event)


sys.addaudithook(refuse)
for call in (lambda: os.remove("/no/such/file"), lambda: os.system("true")):
    try:
        call()
    except RuntimeError:
        pass
    else:
        raise AssertionError("the hook was not called")
