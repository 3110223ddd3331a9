# A pool replaces the workers that retire, or else fails its jobs.
import concurrent.futures
import multiprocessing.managers
import os
import time

if __name__ == "__main__":
    pool = concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=2)
    jobs = [pool.submit(os.getpid) for _ in range(5)]
    pool.shutdown(wait=False)
    print(len({job.result(60) for job in jobs}))  # prints: 3

    pool = concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1)
    jobs = [pool.submit(time.sleep, 0.2) for _ in range(2)]
    del pool
    print(type(jobs[1].exception(60)).__name__)  # prints: BrokenProcessPool
    assert "executor has been freed" in str(jobs[1].exception().__cause__)

    first, second = map(multiprocessing.managers._SharedMemoryTracker, "ab")
    first.register_segment("block")
    print(second.segment_names)  # prints: []
    first.segment_names.clear()
