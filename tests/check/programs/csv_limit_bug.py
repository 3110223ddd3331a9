"""Bug: a reader is made while another thread has lowered the module's field limit."""

import csv

from _together import together


def read():
    assert list(csv.reader(["abcdef"])) == [["abcdef"]]


def restrict():
    csv.field_size_limit(csv.field_size_limit(2))


together(read, restrict)
