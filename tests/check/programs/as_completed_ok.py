"""Two jobs on two workers complete in some order."""

from concurrent.futures import ThreadPoolExecutor, as_completed

with ThreadPoolExecutor(2) as pool:
    futures = [pool.submit(lambda number: 2 * number, number) for number in range(2)]
    results = [future.result() for future in as_completed(futures)]
assert sorted(results) == [0, 2]
