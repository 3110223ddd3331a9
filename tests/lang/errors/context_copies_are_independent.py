import contextvars

level = contextvars.ContextVar("level", default=0)
token = level.set(1)
copy = contextvars.copy_context()
level.set(2)
copy.run(level.set, 3)
print(level.get(), copy[level])  # prints: 2 3
level.reset(token)
print(level.get(), token.old_value is contextvars.Token.MISSING)  # prints: 0 True
try:
    copy.run(copy.run, print)
except RuntimeError as error:
    print("already entered" in str(error))  # prints: True
