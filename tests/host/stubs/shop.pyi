"""A "shop", with \\ and \"\"" in its

docstring: \""""

import decimal
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

RATES: dict[str, float]

class Refused(ValueError): ...

class Closed(Refused):
    """Come back later."""

def price(item: str, quantity: int = 1, *, rounding: Any = 'Up') -> tuple[str, int, Any]:
    """The price."""

def total(*prices: int, **extras: int) -> int: ...

def find(test: Callable[[str], bool]) -> decimal.Decimal: ...

def say(arg1: str, arg2: Any = ..., /, **keywords: Any) -> str: ...

def pad(arg1: Iterable[int], arg2: int | None = None, /) -> tuple[int, ...]: ...

class Cart:
    """Holds items."""
    def __new__(cls, owner: str = 'nobody') -> Self: ...
    def add(self, item: str, /, count: int = 1) -> list[str]:
        """Adds an item."""
    @staticmethod
    def load(id: int) -> Cart: ...
    async def save(self) -> None: ...
    @property
    def owner(self) -> str:
        """Who pays."""
    @owner.setter
    def owner(self, value: str | None) -> None: ...
    LIMIT: ClassVar[int]
