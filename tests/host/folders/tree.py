"""The folders that the host has made for a script, and checks for it to use."""

import host

root = host.root()
work, data, secret = (f"{root}/{name}" for name in ("work", "data", "secret"))


def raises(kind, function, *args, **options):
    try:
        result = function(*args, **options)
    except kind as error:
        return error
    raise AssertionError(f"{function}{args} {options} gave {result!r}")


def refused(function, *args, **options):
    return raises(PermissionError, function, *args, **options)


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text):
    with open(path, "w") as file:
        file.write(text)
