# Registering a class overrides an earlier cached "no", and reaches patterns.
from abc import ABC, abstractmethod
from collections.abc import Sequence


class Shape(ABC):
    @property
    @abstractmethod
    def area(self): ...


try:
    Shape()
except TypeError as error:
    print(error)  # prints: Can't instantiate abstract class Shape without an implementation for abstract method 'area'


class Empty:
    def __len__(self):
        return 0


print(isinstance(Empty(), Sequence))  # prints: False
Sequence.register(Empty)
print(isinstance(Empty(), Sequence))  # prints: True
match Empty():
    case []:
        print("matched")  # prints: matched
