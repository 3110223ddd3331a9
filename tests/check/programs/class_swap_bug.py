"""Bug: an object changes its class between another thread's check and its call."""

from _together import together


class Lazy:
    def load(self):
        self.__class__ = Loaded


class Loaded:
    pass


def use(proxy):
    if type(proxy) is Lazy:
        proxy.load()


shared = Lazy()
together(lambda: use(shared), lambda: use(shared))
