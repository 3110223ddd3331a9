# cProfile tallies calls by function and by caller, and keeps the calls of different threads apart.
import cProfile
import sys
import threading

clock = 0


def spend(ticks):
    global clock
    clock += ticks


def nested(depth):
    spend(1)
    if depth:
        nested(depth - 1)


def tallies(profile):
    """Each function's outermost calls, all its calls, its own and total times, and its callers."""
    profile.create_stats()
    stats = profile.stats.items()
    return {key[2]: (*totals, sorted(name for *_, name in callers)) for key, (*totals, callers) in stats}


profile = cProfile.Profile(lambda: clock, 0.5)
profile.runcall(nested, 2)
print(tallies(profile)["nested"])  # prints: (1, 3, 0.0, 1.5, ['nested'])
print(tallies(profile)["spend"])  # prints: (3, 3, 1.5, 1.5, ['nested'])
print(sys.monitoring.get_tool(sys.monitoring.PROFILER_ID))  # prints: None
profile.clear()
print(profile.getstats())  # prints: []


def natives():
    [].append(len(""))
    dict.fromkeys("")


profile = cProfile.Profile()
profile.runcall(natives)
assert set(tallies(profile)) == {
    "natives",
    "<built-in method builtins.len>",
    "<built-in method fromkeys>",
    "<method 'append' of 'list' objects>",
    "<method 'disable' of '_lsprof.Profiler' objects>",
}
profile = cProfile.Profile(builtins=False)
profile.runcall(natives)
print(list(tallies(profile)))  # prints: ['natives']


def meet(barrier):
    barrier.wait()
    nested(3)


with cProfile.Profile() as profile:
    barrier = threading.Barrier(4)
    threads = [threading.Thread(target=meet, args=[barrier]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
found = tallies(profile)
print(found["meet"][:2], found["nested"][:2], found["nested"][4])  # prints: (4, 4) (4, 16) ['meet', 'nested']
