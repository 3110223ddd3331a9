# Type parameters are evaluated lazily, and are replaced inside aliases and unions.
type Table[K: Later, V = int] = dict[K, list[V] | None]


class Later: ...


key, value = Table.__type_params__
print(key.__bound__.__name__, value.__default__)  # prints: Later <class 'int'>
print(Table.__value__[str, bytes])  # prints: dict[str, list[bytes] | None]
print(int | str | int, (int | str) == (str | int), isinstance(None, int | None))  # prints: int | str True True
print([*tuple[int, ...]])  # prints: [*tuple[int, ...]]
