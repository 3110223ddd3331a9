# A value that only a temporary holds is finalised as soon as the expression is done with it.
log = []


class Noisy:
    def __init__(self, truth=True):
        self.truth = truth

    def __bool__(self):
        return self.truth

    def __lt__(self, other):
        return False

    __gt__ = __lt__

    def __iter__(self):
        return self

    def __next__(self):
        return 1

    def __del__(self):
        log.append("gone")


def check():
    assert log == ["gone"], log
    log.clear()


def run():
    Noisy()
    check()
    Noisy(False) or check()
    assert not 0 < Noisy() < 2
    check()
    for _ in Noisy():
        break
    check()
    try:
        [Noisy(), 1 / 0]
    except ZeroDivisionError:
        check()
    try:
        [1 / 0 for _ in [Noisy()]]
    except ZeroDivisionError:
        check()
    match [Noisy(), 1]:
        case [_, 2]:
            pass
        case _:
            check()


run()
