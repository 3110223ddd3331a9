"""Uses of the standard library. `run` is interrupted, and `check` then looks at what it left and runs it again."""

import asyncio
import bz2
import gzip
import importlib
import io
import logging
import lzma
import os
import queue
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import zipfile
from compression import zstd
from concurrent.futures import ThreadPoolExecutor, wait
from multiprocessing.pool import ThreadPool

import pyweft

ALL = []


def step():
    """Entering a function of the program's is a delivery point."""


class Scenario:
    may_raise = (TimeoutError, pyweft.Cancelled)

    def __init_subclass__(cls):
        if not cls.__name__.startswith("_"):
            ALL.append(cls)

    def interrupted(self, start, end):
        start()
        self.run()
        end()

    def check(self, has_grace):
        self.run()


class _Import(Scenario):
    def __init__(self):
        for name in [name for name in sys.modules if name.startswith(self.prefix)]:
            del sys.modules[name]


class ImportOfAPackage(_Import):
    prefix = "swept_"

    def run(self):
        package = importlib.import_module("swept_package")
        assert package.__all__ == ["total", "double"]
        assert package.double(package.total()) == 12
        assert importlib.import_module("swept_helper").swept_package is package


class ImportOfTheLibrary(_Import):
    prefix = "tomllib"

    def run(self):
        import tomllib

        step()
        assert tomllib._parser.loads("a = 1") == {"a": 1}


class Asyncio(Scenario):
    def run(self):
        assert asyncio.run(self.main()) == [0, 1, 2]

    async def main(self):
        results, lock = asyncio.Queue(), asyncio.Lock()

        async def produce(number):
            async with lock:
                await asyncio.sleep(0)
                await results.put(await asyncio.to_thread(int, number) if number == 1 else number)

        async def numbers():
            try:
                for _ in range(3):
                    yield await asyncio.wait_for(results.get(), 600)
            finally:
                await asyncio.sleep(0)

        async with asyncio.TaskGroup() as group:
            for number in range(3):
                group.create_task(produce(number))
        return [number async for number in numbers()]

    def interrupted(self, start, end):
        try:
            super().interrupted(start, end)
        finally:
            self.is_running = asyncio._get_running_loop()

    def check(self, has_grace):
        assert not self.is_running
        self.run()


class AsyncioStreams(Scenario):
    def run(self):
        left, right = socket.socketpair()
        with left, right:
            assert asyncio.run(self.main(left, right)) == b"ping\n"

    async def main(self, left, right):
        _, writer = await asyncio.open_connection(sock=left)
        reader, other_writer = await asyncio.open_connection(sock=right)
        try:
            writer.write(b"ping\n")
            await writer.drain()
            return await reader.readline()
        finally:
            writer.close()
            other_writer.close()


class Sqlite(Scenario):
    def __init__(self):
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.create_function("same", 1, lambda x: x)
        self.db.create_collation("plain", lambda a, b: (a > b) - (a < b))
        self.db.executescript("create table t(x text collate plain); create index i on t(x)")

    def run(self):
        with self.db:
            self.db.executemany("insert into t values (same(?))", ((letter,) for letter in "cab"))
        assert self.db.execute("select distinct same(x) from t order by x").fetchall() == [("a",), ("b",), ("c",)]

    def check(self, has_grace):
        assert not self.db.in_transaction
        assert self.db.execute("select count(*) % 3 from t").fetchone() == (0,)
        self.run()
        assert self.db.execute("pragma integrity_check").fetchone() == ("ok",)
        self.db.close()


class Threads(Scenario):
    def __init__(self):
        self.items, self.ready, self.places = queue.Queue(2), threading.Condition(), threading.Semaphore(1)

    def run(self):
        done = threading.Event()
        threading.Thread(target=done.set).start()
        with self.places, self.ready:
            self.ready.wait(0.0001)
            step()
        done.wait()
        self.items.put(1)
        self.items.get()
        step()


class ExecutorsCaller(Scenario):
    def run(self):
        with ThreadPoolExecutor(2) as pool:
            assert [number for number in pool.map(abs, [-1, -2, -3])] == [1, 2, 3]


def job(number):
    step()
    return sum(range(number))


class ExecutorsWorker(Scenario):
    def interrupted(self, start, end):
        self.pool = ThreadPoolExecutor(1)
        first = self.pool.submit(start)
        self.futures = [self.pool.submit(job, 4) for _ in range(3)]
        for future in self.futures:
            future.add_done_callback(lambda _: step())
        self.is_all_done = not wait([first, *self.futures], 30).not_done
        # A worker that has taken the place of a cancelled one has no countdown, which reads as reached.
        self.pool.submit(end).exception(30)

    def check(self, has_grace):
        with self.pool:
            assert self.is_all_done
            assert sum(future.exception() is None and future.result() == 6 for future in self.futures) >= 2
            assert self.pool.submit(job, 4).result(30) == 6


class ThreadPoolsWorker(Scenario):
    def interrupted(self, start, end):
        self.pool = ThreadPool(1)
        self.results = [self.pool.apply_async(start)] + [self.pool.apply_async(job, (4,)) for _ in range(3)]
        self.pool.apply_async(end).wait(30)

    def check(self, has_grace):
        with self.pool:
            assert sum(result.successful() for result in self.results) >= 3
            assert self.pool.apply_async(job, (4,)).get(30) == 6


class Subprocess(Scenario):
    def run(self):
        assert subprocess.run(["/bin/cat"], input=b"text", capture_output=True).stdout == b"text"
        with subprocess.Popen(["/bin/sleep", "600"], stdout=subprocess.DEVNULL) as child:
            step()
            child.terminate()


class TemporaryFiles(Scenario):
    def run(self):
        with tempfile.TemporaryDirectory() as folder:
            os.makedirs(f"{folder}/a/b")
            with tempfile.NamedTemporaryFile(dir=f"{folder}/a") as named, tempfile.TemporaryFile() as unnamed:
                named.write(b"text")
                unnamed.write(b"text")
                step()
            shutil.rmtree(f"{folder}/a")
        with tempfile.NamedTemporaryFile(), tempfile.SpooledTemporaryFile(1) as spooled:
            spooled.write(b"text")
            step()


class Order:
    def __str__(self):
        return "order"


class Logging(Scenario):
    def __init__(self):
        self.stream = io.StringIO()
        self.logger = logging.Logger("swept")
        self.logger.addHandler(logging.StreamHandler(self.stream))

    def run(self):
        for _ in range(2):
            self.logger.warning("new %s", Order())

    def interrupted(self, start, end):
        start()
        self.run()
        end()
        self.lines_if_finished = self.stream.getvalue().count("\n")

    def check(self, has_grace):
        assert getattr(self, "lines_if_finished", 2) == 2, "the interrupt was swallowed"
        self.run()
        assert set(self.stream.getvalue().splitlines()) == {"new order"}


class Sink(io.RawIOBase):
    """A file of the program's, which can be interrupted before each write."""

    def __init__(self):
        self.written = bytearray()

    def writable(self):
        return True

    def write(self, data):
        self.written += data
        return len(data)


BLOCK = random.Random(1).randbytes(500).hex().encode() * 70


class _Writing(Scenario):
    """What was written reads back, as far as it goes, or else closing the file fails."""

    blocks = [BLOCK[:10], BLOCK, BLOCK[:10], BLOCK * 2]
    may_raise = (*Scenario.may_raise, OSError)

    def interrupted(self, start, end):
        self.sink, self.done = self.make_sink(), 0
        self.file = self.open(self.sink)
        start()
        for block in self.blocks:
            self.file.write(block)
            self.done += len(block)
        self.file.flush()
        end()

    def make_sink(self):
        return io.BytesIO()

    def check(self, has_grace):
        try:
            self.close()
        except OSError:
            assert isinstance(self.sink, Sink), "only a write to the program's own file can spoil it"
            return
        read = self.read(self.sink.written if isinstance(self.sink, Sink) else self.sink.getvalue())
        assert len(read) >= self.done, f"{self.done} bytes were written, and {len(read)} read"
        assert b"".join(self.blocks).startswith(read)

    def close(self):
        self.file.close()


class BufferedFile(_Writing):
    make_sink, read = Sink, bytes

    def open(self, sink):
        return io.BufferedWriter(sink, 4096)

    def close(self):
        self.file.flush()


class Text:
    def __init__(self, sink):
        self.stream = io.TextIOWrapper(io.BufferedWriter(sink, 4096), "utf-8", newline="")
        self.flush = self.close = self.stream.flush

    def write(self, data):
        self.stream.write(data.decode())


class TextFile(_Writing):
    make_sink, open, read = Sink, Text, bytes


class GzipFile(_Writing):
    blocks = [*_Writing.blocks, BLOCK * 9]
    read = staticmethod(gzip.decompress)

    def open(self, sink):
        return gzip.GzipFile(fileobj=sink, mode="wb", compresslevel=1)


class GzipFileOnASink(GzipFile):
    make_sink = Sink


class Bzip2File(_Writing):
    read = staticmethod(bz2.decompress)
    blocks = [b"a", bytes(150_000), b"b"]

    def open(self, sink):
        return bz2.open(sink, "wb", 1)


class XzFile(_Writing):
    read = staticmethod(lzma.decompress)
    blocks = Bzip2File.blocks

    def open(self, sink):
        return lzma.open(sink, "wb", preset=0)


class XzFileOnASink(XzFile):
    make_sink = Sink


class ZstandardFile(_Writing):
    # A file to which nothing was written has no frame.
    read = staticmethod(lambda data: data and zstd.decompress(data))
    blocks = Bzip2File.blocks

    def open(self, sink):
        return zstd.open(sink, "wb")


class ZipFile(_Writing):
    def open(self, sink):
        self.archive = zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        return self.archive.open("member", "w")

    def close(self):
        self.file.close()
        self.archive.close()

    def read(self, data):
        return zipfile.ZipFile(io.BytesIO(data)).read("member")


class CompressedReading(Scenario):
    """A read that is interrupted loses nothing."""

    data = BLOCK * 5
    packed = [(gzip, gzip.compress(data, 1)), (lzma, lzma.compress(data, preset=0))]

    def __init__(self):
        self.files = [(module.open(io.BytesIO(packed)), []) for module, packed in self.packed]

    def run(self):
        for file, pieces in self.files:
            while piece := file.read(200_000):
                pieces.append(piece)

    def check(self, has_grace):
        self.run()
        assert [b"".join(pieces) == self.data for _, pieces in self.files] == [True, True]


class Sockets(Scenario):
    def run(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            client = socket.socket()
            with client:
                client.connect(listener.getsockname())
                served, _ = listener.accept()
                with served, served.makefile("rw") as stream:
                    client.sendall(b"ping\n")
                    assert stream.readline() == "ping\n"
                    print("pong", file=stream, flush=True)
                    step()
                    assert client.recv(5) == b"pong\n"
