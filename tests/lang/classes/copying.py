# An object's dictionary and slots both survive pickling; one with hidden state is refused.
import pickle


class Point:
    __slots__ = ("__dict__", "x")


point = Point()
point.x, point.label = 1, "origin"
print(point.__getstate__())  # prints: ({'label': 'origin'}, {'x': 1})
twin = pickle.loads(pickle.dumps(point))
print(twin.x, twin.label)  # prints: 1 origin
try:
    pickle.dumps(property())
except TypeError as error:
    print(error)  # prints: cannot pickle 'property' object
