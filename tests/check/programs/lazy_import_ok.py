"""Two threads import the same module."""

from _together import together


def work():
    import colorsys

    assert colorsys.rgb_to_hsv(0, 0, 0) == (0, 0, 0)


together(work, work)
