import sys

events = []


def tracer(frame, event, _):
    if frame.f_code.co_name == "<genexpr>":
        events.append(event)
    return tracer


def fail():
    try:
        sum(None for _ in range(2))
    except TypeError:
        pass


sys.settrace(tracer)
fail()
sys.settrace(None)
print(*events)  # prints: call line return call exception return
