"""Like asyncio, it needs its submodules to be attributes. A module outside it also refers to it while it is half made."""

import swept_helper

from .doubling import double
from .totals import total

__all__ = totals.NAMES + doubling.NAMES  # noqa: F821
_used = swept_helper, double, total
