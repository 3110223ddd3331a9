# A class statement resolves its bases, picks a metaclass, and tells attributes and parents about the new class.
class Named:
    def __set_name__(self, owner, name):
        print(owner.__name__, name)


class Registry(type):
    @classmethod
    def __prepare__(cls, name, bases, **keywords):
        return {"prepared": sorted(keywords)}


class Base(metaclass=Registry):
    def __init_subclass__(cls, colour):
        print(cls.__name__, colour)


class StandIn:
    def __mro_entries__(self, bases):
        return (Base,)


class Child(StandIn(), colour="red"):
    field = Named()  # prints: Child field
    # prints: Child red

    def __eq__(self, other):
        return True


print(type(Child).__name__, Child.prepared, Child.__hash__)  # prints: Registry ['colour'] None


def refusal(*bases, **namespace):
    try:
        type("Odd", bases, namespace)
    except (TypeError, ValueError) as error:
        return error


print(refusal(list, dict))  # prints: multiple bases have instance lay-out conflict
print(refusal(bool))  # prints: type 'bool' is not an acceptable base type
print(refusal(Named, Named))  # prints: duplicate base class Named
print(refusal(object, Named))  # prints: Cannot create a consistent method resolution order (MRO) for bases object, Named
print(refusal(__slots__=["x"], x=1))  # prints: 'x' in __slots__ conflicts with class variable
