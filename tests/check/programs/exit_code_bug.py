"""Bug: the exit code depends on the schedule."""

import sys

from _together import together

order = []
together(lambda: order.append(0), lambda: order.append(4))
sys.exit(order[0])
