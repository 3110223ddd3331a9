"""`pickle.PickleBuffer`, for protocol 5."""

from _collections_abc import Buffer


class PickleBuffer:
    """A buffer that may travel beside a pickle, rather than in it."""

    __module__ = "pickle"
    __slots__ = ("_view", "__weakref__")

    def __init__(self, buffer: Buffer, /) -> None:
        self._view = memoryview(buffer)

    def __buffer__(self, flags: int, /) -> memoryview:
        return memoryview(self._view)

    def raw(self) -> memoryview:
        """The memory as plain bytes."""
        if not self._view.contiguous:
            raise BufferError("cannot extract raw buffer from non-contiguous buffer")
        return self._view.cast("B") if self._view.nbytes else memoryview(b"" if self._view.readonly else bytearray())

    def release(self) -> None:
        self._view.release()
