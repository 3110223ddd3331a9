import sys
import threading

monitoring = sys.monitoring
lines = []


def work():
    for _ in range(3):
        pass


def on_line(code, line):
    lines.append(line - code.co_firstlineno)
    return monitoring.DISABLE


monitoring.use_tool_id(1, "coverage")
monitoring.register_callback(1, monitoring.events.LINE, on_line)
monitoring.set_local_events(1, work.__code__, monitoring.events.LINE)
thread = threading.Thread(target=work)
thread.start()
thread.join()
print(sorted(set(lines)))  # prints: [1, 2]
lines.clear()
work()
print(lines)  # prints: []
monitoring.restart_events()
work()
print(sorted(set(lines)))  # prints: [1, 2]
monitoring.free_tool_id(1)
