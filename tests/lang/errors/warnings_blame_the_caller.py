import warnings


def old():
    warnings.warn("old", DeprecationWarning, stacklevel=2)


with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("default")
    for _ in range(3):
        old()
    old()
print([(str(warning.message), warning.lineno) for warning in caught])  # prints: [('old', 11), ('old', 12)]

with warnings.catch_warnings():
    warnings.simplefilter("error", DeprecationWarning)
    try:
        old()
    except DeprecationWarning as error:
        print(repr(error))  # prints: DeprecationWarning('old')
