# Zones that TZ spells out.
import os
import time

JANUARY, JULY = 1_705_000_000, 1_720_000_000


def show(zone, *moments):
    os.environ["TZ"] = zone
    time.tzset()
    times = [time.localtime(moment) for moment in moments or (JANUARY, JULY)]
    assert [time.mktime(local) for local in times] == list(moments or (JANUARY, JULY))
    assert [int(time.strftime("%s", local)) for local in times] == list(moments or (JANUARY, JULY))
    print(*(f"{local.tm_zone} {local.tm_gmtoff}" for local in times))


show("CET-1CEST")  # prints: CET 3600 CEST 7200
show(":AAA5BBB3")  # prints: AAA -18000 BBB -10800
show("AVERYLONGNAME-5:45:10")  # prints: AVERYLONGNAME 20710 AVERYLONGNAME 20710
show("<+1030>-10:30<+11>-11,M10.1.0,M4.1.0")  # prints: +11 39600 +1030 37800
show("IST-1GMT0,M10.5.0,M3.5.0/1")  # prints: GMT 0 IST 3600
show("EST5EDT,0/0,J365/25")  # prints: EDT -14400 EDT -14400
show("WWW+24")  # prints: WWW -86400 WWW -86400
show("")  # prints: UTC 0 UTC 0

# The second before a change, and the change: at a negative hour, past midnight, and by each count of days in a leap year.
show("<-02>2<-01>,M3.5.0/-1,M10.5.0/0", 1_711_846_799, 1_711_846_800)  # prints: -02 -7200 -01 -3600
show("IST-2IDT,M3.4.4/26,M10.5.0", 1_711_670_399, 1_711_670_400)  # prints: IST 7200 IDT 10800
show("AAA0BBB,J60/0,J300", 1_709_251_199, 1_709_251_200)  # prints: AAA 0 BBB 3600
show("AAA0BBB,59/0,300", 1_709_164_799, 1_709_164_800)  # prints: AAA 0 BBB 3600

print(time.strftime("%%s|%5s|%05s|%-s|%", time.localtime(12)))  # prints: %s|   12|00012|12|%
