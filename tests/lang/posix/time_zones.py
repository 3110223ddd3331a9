# Local time follows `TZ`.
import os
import time

os.environ["TZ"] = "EST+05EDT,M3.2.0,M11.1.0"
time.tzset()
print(time.tzname, time.timezone, time.daylight)  # prints: ('EST', 'EDT') 18000 1
print(time.strftime("%F %T %Z %z é", time.localtime(1_720_000_000)))  # prints: 2024-07-03 05:46:40 EDT -0400 é

# Half past one comes twice on the night that the clocks go back.
first, second = (time.mktime((2024, 11, 3, 1, 30, 0, 0, 0, is_summer)) for is_summer in (1, 0))
print(second - first, time.ctime(second))  # prints: 3600.0 Sun Nov  3 01:30:00 2024
assert time.mktime((2023, 13, 32, 0, 0, 0, 0, 0, -1)) == time.mktime((2024, 2, 1, 0, 0, 0, 0, 0, -1))
