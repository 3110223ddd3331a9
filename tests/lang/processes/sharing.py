# Children are spawned, and share queues, pipes, locks, managed objects and memory with their parent.
import concurrent.futures
import multiprocessing
import operator
import os
from multiprocessing import shared_memory


def count(lock, barrier, name, results):
    memory = shared_memory.SharedMemory(name)
    barrier.wait()
    for _ in range(100):
        with lock:
            memory.buf[0] += 1
    memory.close()
    results.put(os.getppid())


def answer(pipe, asked, notes):
    asked.wait()
    notes["question"] = question = pipe.recv()
    pipe.send(question * 2)


if __name__ == "__main__":
    print(multiprocessing.get_start_method(), multiprocessing.get_all_start_methods())  # prints: spawn ['spawn']

    memory, results = shared_memory.SharedMemory(create=True, size=1), multiprocessing.Queue()
    args = multiprocessing.Lock(), multiprocessing.Barrier(2), memory.name, results
    children = [multiprocessing.Process(target=count, args=args) for _ in range(2)]
    for child in children:
        child.start()
    assert [results.get(), results.get()] == [os.getpid()] * 2
    for child in children:
        child.join()
    print(memory.buf[0], [child.exitcode for child in children])  # prints: 200 [0, 0]
    memory.close()
    memory.unlink()

    with multiprocessing.Manager() as manager:
        (ours, theirs), asked, notes = multiprocessing.Pipe(), multiprocessing.Event(), manager.dict()
        child = multiprocessing.Process(target=answer, args=(theirs, asked, notes))
        child.start()
        ours.send(21)
        asked.set()
        print(ours.recv(), dict(notes))  # prints: 42 {'question': 21}
        child.join()

    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2, -3]))  # prints: [1, 2, 3]
    with concurrent.futures.ProcessPoolExecutor(1) as executor:
        print(type(executor.submit(operator.truediv, 1, 0).exception()).__name__)  # prints: ZeroDivisionError
    print(multiprocessing.active_children())  # prints: []
