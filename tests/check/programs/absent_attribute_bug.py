"""Bug: both threads find an attribute missing, and both make it."""

from _together import together


class Service:
    pass


service, made = Service(), []


def connect():
    if not hasattr(service, "link"):
        service.link = object()
        made.append(service.link)


together(connect, connect)
assert len(made) == 1
