"""Bug: four jobs in a pool of four each check for a key and delete it."""

from concurrent.futures import ThreadPoolExecutor

cache = {"key": 1}


def evict(_):
    if "key" in cache:
        del cache["key"]


with ThreadPoolExecutor(4) as pool:
    list(pool.map(evict, range(4)))
