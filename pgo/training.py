"""Ordinary work for the standard library, from which `update` records a profile: training.py alone|shared.

With `shared`, a second thread is idle, as in a host's interpreter.
"""

import argparse
import ast
import asyncio
import base64
import bisect
import collections
import configparser
import contextlib
import copy
import csv
import dataclasses
import datetime
import decimal
import difflib
import email
import enum
import fractions
import functools
import heapq
import html.parser
import inspect
import io
import ipaddress
import itertools
import json
import logging
import math
import pathlib
import pickle
import pprint
import queue
import random
import re
import shlex
import sqlite3
import statistics
import string
import struct
import subprocess
import sys
import textwrap
import threading
import time
import tokenize
import tomllib
import traceback
import urllib.parse
import xml.dom.minidom
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

SECONDS_EACH = 0.4
SOURCE = inspect.getsource(textwrap)
WORDS = re.findall(r"[A-Za-z]+", SOURCE)[:1500] + ["naïve", "café", "日本語"] * 30
RECORDS: list[dict[str, Any]] = [
    {"id": n, "name": word, "price": n / 7, "tags": WORDS[n : n + 3], "is_new": n % 3 == 0, "parent": None}
    for n, word in enumerate(WORDS[-200:])
]


class Side(enum.Enum):
    BUY = 1
    SELL = 2


@dataclasses.dataclass(order=True, frozen=True)
class Order:
    price: float
    name: str
    side: Side = dataclasses.field(default=Side.BUY, compare=False)

    @property
    def cost(self) -> float:
        return math.hypot(self.price, len(self.name))

    def __add__(self, other: Order) -> Order:
        return Order(self.price + other.price, max(self.name, other.name))


def starts() -> None:
    subprocess.run([sys.executable, "-B", "-c", "import asyncio, typing, unittest"], check=True)


def syntax() -> None:
    compile(ast.unparse(ast.parse(SOURCE)), "<training>", "exec")
    tokenize.untokenize(tokenize.generate_tokens(io.StringIO(SOURCE).readline))


def text() -> None:
    lines = textwrap.wrap(" ".join(WORDS), 40)
    list(difflib.unified_diff(lines, [line.replace("the", "a") for line in lines]))
    difflib.get_close_matches("wrapping", WORDS[:200])
    for record in RECORDS:
        shlex.split(string.Template("$name --id '$id'").substitute(record))
        "{id:>5} {name!r} {price:.2f}".format(**record).strip().title().encode().decode().partition(" ")


def patterns() -> None:
    re.purge()
    for pattern in (r"\b(\w+)\s*=\s*(.+)$", r"def (?P<name>[a-z_]+)\((.*?)\):", r"(?i)width|indent|\d+", r"#[^\n]*"):
        [found.groups() for found in re.finditer(pattern, SOURCE, re.MULTILINE)]
        re.sub(pattern, lambda found: found[0].upper(), SOURCE)


def settings() -> None:
    document = "".join(f'[s{record["id"]}]\nname = "{record["name"]}"\nsizes = [1, 2.5]\n' for record in RECORDS)
    tomllib.loads(document)
    configparser.ConfigParser().read_string(document)
    options = argparse.ArgumentParser()
    for word in dict.fromkeys(WORDS[:40]):
        options.add_argument(f"--{word}-size", type=int, default=1, help=word)
    options.format_help()


def markup() -> None:
    root = ET.Element("records")
    for record in RECORDS:
        ET.SubElement(root, "record", id=str(record["id"])).text = record["name"] + " & more"
    document = ET.tostring(root, "unicode")
    ET.fromstring(document).findall("record[@id='7']")
    xml.dom.minidom.parseString(document).toprettyxml()
    html.parser.HTMLParser().feed(document)


def serialising() -> None:
    assert json.loads(json.dumps(RECORDS)) == pickle.loads(pickle.dumps(RECORDS)) == copy.deepcopy(RECORDS)
    json.dumps(RECORDS, indent=2, sort_keys=True)
    pprint.pformat(RECORDS[:30])
    csv.DictWriter(table := io.StringIO(), RECORDS[0]).writerows(RECORDS)
    list(csv.reader(table.getvalue().splitlines()))
    base64.b64decode(base64.b64encode(b"".join(struct.pack("<id", record["id"], record["price"]) for record in RECORDS)))


def addresses() -> None:
    for number, word in enumerate(WORDS[:100]):
        urllib.parse.parse_qs(urllib.parse.urlsplit(f"https://example.org/{word}?a={urllib.parse.quote(word)}&n=1").query)
        pathlib.PurePosixPath("/srv", word).with_suffix(".txt").relative_to("/")
        str(ipaddress.ip_address(number << 9))
        email.message_from_string(f"Subject: {word}\nTo: a@example.org\n\n{word}").as_string()


def numbers() -> None:
    chance = random.Random(1)
    samples = [chance.gauss() for _ in range(500)]
    statistics.stdev(samples), statistics.median(samples)
    sum(fractions.Fraction(1, n) for n in range(1, 200))
    sum((decimal.Decimal(n) / 7).quantize(decimal.Decimal("0.01")) for n in range(200))
    [(datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=n)).isoformat() for n in range(200)]
    grid = [[row * column % 7 + 0.5 for column in range(16)] for row in range(16)]
    [[sum(a * b for a, b in zip(row, column, strict=True)) for column in grid] for row in grid]


def containers() -> None:
    orders = [Order(record["price"], record["name"]) for record in RECORDS]
    heap, ordered = list(orders), sorted(WORDS[:50])
    groups: dict[str, set[str]] = collections.defaultdict(set)
    for order in orders:
        heapq.heappushpop(heap, order + order)
        bisect.insort(ordered, order.name)
        groups[order.name[0]] |= {order.name, order.side.name}
        ordered[:4] = ordered[3::-1]
    sorted(orders, key=lambda order: -order.cost)
    collections.Counter(itertools.pairwise(WORDS)).most_common(5)
    functools.reduce(set.union, groups.values())


def leaves(tree: object) -> Iterator[object]:
    match tree:
        case dict():
            yield from leaves(list(tree.values()))
        case [*branches]:
            for branch in branches:
                yield from leaves(branch)
        case _:
            yield tree


def errors() -> None:
    log = logging.Logger("training")
    log.addHandler(logging.StreamHandler(io.StringIO()))
    for number, leaf in enumerate(leaves(RECORDS)):
        log.log(logging.INFO if number % 20 == 0 else logging.NOTSET, "leaf %d is %r", number, leaf)
        with contextlib.suppress(KeyError):
            try:
                Side[str(leaf)]
            finally:
                if number % 500 == 0:
                    traceback.format_exc()


async def count(depth: int) -> int:
    if depth == 0:
        await asyncio.sleep(0)
        return 1
    return await count(depth - 1) + sum(await asyncio.gather(count(depth - 1), count(depth - 1)))


def tasks() -> None:
    asyncio.run(count(5))


def database() -> None:
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table record (id, name, price)")
        connection.executemany("insert into record values (:id, :name, :price)", RECORDS)
        connection.execute("select * from record order by name").fetchall()


def workers() -> None:
    results: queue.Queue[object] = queue.Queue()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda record: results.put(copy.deepcopy(record)), RECORDS))


if sys.argv[1] == "shared":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
for work in (
    *(starts, syntax, text, patterns, settings, markup, serialising, addresses, numbers, containers, errors, tasks),
    *(database, workers),
):
    end = time.monotonic() + SECONDS_EACH
    while time.monotonic() < end:
        work()
