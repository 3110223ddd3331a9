import swept_package

NAMES = ["total"]
NUMBERS = [number for number in range(4)]


def total():
    return sum(swept_package.totals.NUMBERS)
