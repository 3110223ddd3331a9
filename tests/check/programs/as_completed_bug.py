"""Bug: results are taken to complete in the order of submission."""

from concurrent.futures import ThreadPoolExecutor, as_completed

with ThreadPoolExecutor(2) as pool:
    futures = [pool.submit(lambda number: 2 * number, number) for number in range(3)]
    results = [future.result() for future in as_completed(futures)]
assert results == [0, 2, 4]
