"""Bug: a job is marked done before its result is stored."""

import queue
import threading

jobs, results = queue.Queue(maxsize=1), []


def work():
    while True:
        job = jobs.get()
        jobs.task_done()
        results.append(job * job)


for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
for job in range(3):
    jobs.put(job)
jobs.join()
assert sorted(results) == [0, 1, 4]
