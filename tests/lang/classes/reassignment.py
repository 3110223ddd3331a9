# Assigning __bases__ or __class__ takes effect in code that is already hot, and a refused change leaves no trace.
class Cat:
    def sound(self):
        return "miaow"


class Dog:
    def sound(self):
        return "woof"


class Pet(Cat):
    def sound(self):
        return super().sound()


class Slotted:
    __slots__ = ("name",)


def last_sound(pet):
    return [pet.sound() for _ in range(100)][-1]


pet = Pet()
pet.name = "Rex"
print(last_sound(pet))  # prints: miaow
Pet.__bases__ = (Dog,)
print(last_sound(pet), Cat.__subclasses__())  # prints: woof []
try:
    Pet.__bases__ = (Dog, Dog)
except TypeError:
    print(Pet.__bases__ == (Dog,), last_sound(pet))  # prints: True woof
pet.__class__ = Cat
print(last_sound(pet), vars(pet))  # prints: miaow {'name': 'Rex'}
try:
    pet.__class__ = Slotted
except TypeError as error:
    print(error)  # prints: __class__ assignment: 'Slotted' object layout differs from 'Cat'
