log = []


def inner():
    try:
        yield 1
    except KeyError:
        return "recovered"
    finally:
        log.append("inner")


def outer():
    try:
        yield (yield from inner())
    finally:
        log.append("outer")


generator = outer()
next(generator)
print(generator.throw(KeyError()), log)  # prints: recovered ['inner']
generator.close()
log.clear()

generator = outer()
next(generator)
del generator
print(log)  # prints: ['inner', 'outer']
