import weakref


class Noisy:
    def __init__(self, name, held=None):
        self.name, self.held = name, held

    def __del__(self):
        log.append(self.name)


def use(argument):
    local = Noisy("local")
    log.append("returning")


log = []
value = Noisy("rebound")
value = None
log.append("after")
Noisy("discarded")
use(Noisy("argument"))
items = [Noisy("item")]
items[0] = 0
outer = Noisy("outer", Noisy("inner"))
del outer
for each in [Noisy("looped")]:
    each = None
print(*log)  # prints: rebound after discarded returning local argument item outer inner looped

target = Noisy("target")
reference = weakref.ref(target, lambda reference: print("callback", log[-1]))
del target  # prints: callback target
print(reference())  # prints: None
