"""Bug: `dir` lists a class while another thread gives it an attribute."""

from _together import together


class Config:
    debug = False


together(lambda: dir(Config), lambda: setattr(Config, "verbose", True))
