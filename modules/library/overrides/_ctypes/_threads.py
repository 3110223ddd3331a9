"""C functions that take a `pthread_t`.

Programs pass them `threading.get_ident()`, which is a `pthread_t` in CPython. Here it is a serial number, and C would
crash on following it.
"""

import sys
from _thread import get_ident

from _cdata import CData, Signature, get_bytes, get_size

from ._scalars import ADDRESS
from ._types import find_symbol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Those whose first argument is the thread.
FUNCTIONS = frozenset(
    f"pthread_{name}"
    for name in (
        "cancel clockjoin_np detach getaffinity_np getattr_np getcpuclockid getname_np getschedparam join kill "
        "setaffinity_np setname_np setschedparam setschedprio sigqueue timedjoin_np tryjoin_np"
    ).split()
)
# A `pthread_t` is an address above this, and an identifier is below it.
_LOWEST_HANDLE = 1 << 32


def handle_for(thread: Any) -> Any:
    """The `pthread_t` for a converted argument."""
    number = thread
    if isinstance(thread, CData):
        number = int.from_bytes(get_bytes(thread, 0, get_size(thread)), sys.byteorder)
    if number == get_ident():
        return Signature(ADDRESS, ()).call(find_symbol(0, "pthread_self", OSError), False, None)
    if isinstance(number, int) and number < _LOWEST_HANDLE:
        raise ValueError("another thread's identifier is not a pthread_t in pyweft; call pthread_self on that thread")
    return number
