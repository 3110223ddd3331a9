# Weak references to one object can go in any order. The callbacks of the rest run newest first.
import random
import weakref


class Target:
    pass


random.seed(4)
target, called = Target(), []
references = {number: weakref.ref(target, lambda _, number=number: called.append(number)) for number in range(200)}
plain = weakref.ref(target)
for number in random.sample(range(200), 150):
    del references[number]
print(weakref.getweakrefcount(target), weakref.ref(target) is plain, weakref.getweakrefs(target)[0] is plain)  # prints: 51 True True
del target
print(called == sorted(references, reverse=True), plain())  # prints: True None
