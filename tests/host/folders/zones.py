import datetime
import pickle
import time
import zoneinfo

from tree import raises, secret

paris = zoneinfo.ZoneInfo("Europe/Paris")
assert [datetime.datetime(2024, month, 1, tzinfo=paris).tzname() for month in (1, 7)] == ["CET", "CEST"]
assert pickle.loads(pickle.dumps(paris)) is paris
assert zoneinfo.ZoneInfo("UTC").utcoffset(None) == datetime.timedelta(0)
assert {"UTC", "America/Argentina/Salta"} < zoneinfo.available_timezones()
for key in "Europe/Nowhere", "Europe":
    raises(zoneinfo.ZoneInfoNotFoundError, zoneinfo.ZoneInfo, key)
for key in secret + "/Zone", "../../.." + secret + "/Zone", "zone.tab":
    raises(ValueError, zoneinfo.ZoneInfo, key)

# Nothing but the system's zones can be read.
assert time._read_zone(secret + "/Zone") is time._read_zone("/usr/share/zoneinfo/../../.." + secret + "/Zone") is None
assert time._read_zone("/usr/share/zoneinfo/zone.tab") == b"" and time._list_zones(secret) is None
zoneinfo.reset_tzpath([secret])
raises(zoneinfo.ZoneInfoNotFoundError, zoneinfo.ZoneInfo, "Zone")
assert not zoneinfo.available_timezones()
