# A wrapper that wraps itself raises instead of overflowing the native stack. CPython crashes on this, so it sits it out.
import sys
import unittest

if sys.implementation.name != "cpython":
    wrapper = classmethod(None)
    wrapper.__init__(wrapper)
    unittest.TestCase().assertRaises(RecursionError, getattr, wrapper, "__isabstractmethod__")
