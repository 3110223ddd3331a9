"""Bug: a lost update comes after a loop that looks as if it were waiting, and ends by itself."""

from _together import together

done = 0


def work():
    global done
    items = iter(range(50))
    while True:
        try:
            next(items)
        except StopIteration:
            break
    done += 1


together(work, work)
assert done == 2
