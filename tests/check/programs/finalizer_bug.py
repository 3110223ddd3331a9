"""Bug: a check and an act race in `__del__`, where the exception would only be printed."""

from _together import together

registry = {"key": 1}


class Handle:
    def __del__(self):
        if "key" in registry:
            del registry["key"]


together(Handle, Handle)
