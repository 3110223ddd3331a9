"""Bug: an object dies between two loads of a weak reference."""

import weakref

from _together import together


class Page:
    title = "home"


page = Page()
reference = weakref.ref(page)


def show():
    if reference() is not None:
        assert reference().title


def evict():
    global page
    page = None


together(show, evict)
