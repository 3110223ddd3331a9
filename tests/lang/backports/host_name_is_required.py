# A context that checks host names cannot be used without one.
import ssl
import unittest

with unittest.TestCase().assertRaisesRegex(ValueError, "requires server_hostname"):
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO())
