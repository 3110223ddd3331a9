"""Daemon workers still wait for jobs at the exit."""

import queue
import threading

jobs, results = queue.Queue(maxsize=1), []


def work():
    while True:
        job = jobs.get()
        results.append(job * job)
        jobs.task_done()


for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
for job in range(2):
    jobs.put(job)
jobs.join()
assert sorted(results) == [0, 1]
