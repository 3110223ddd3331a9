# Operators use the context of the moment, however its context variable came to change.
import contextvars
import decimal
import threading
from decimal import Decimal


def third():
    return str(Decimal(1) / 3)


decimal.setcontext(decimal.Context(prec=2))
print(third())  # prints: 0.33
print(len(contextvars.Context().run(third)), third())  # prints: 30 0.33

copy = contextvars.copy_context()
copy.run(decimal.setcontext, decimal.Context(prec=3))
print(third(), copy.run(third), third())  # prints: 0.33 0.333 0.33

# Libraries that carry one task's variables to another set them directly.
[(variable, context)] = copy.items()
token = variable.set(context)
print(third())  # prints: 0.333
variable.reset(token)
print(third())  # prints: 0.33

thread = threading.Thread(target=copy.run, args=[decimal.setcontext, decimal.Context(prec=1)])
thread.start()
thread.join()
print(third(), copy.run(third))  # prints: 0.33 0.3
