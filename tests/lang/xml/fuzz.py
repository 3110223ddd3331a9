# A damaged document gives the same events and the same error however it is cut up, and ElementTree agrees with pyexpat.
import random
import xml.etree.ElementTree as ET

from _documents import case, record


def without_last_text(events):
    """How much text is reported before an error depends on where the pieces end."""
    return events[:-1] if events and events[-1][0] == "CharacterDataHandler" else events


outcomes = set()
for seed in range(1500):
    chance = random.Random(seed)
    data, external, separator = case(chance)
    size = chance.choice([1, 2, 3, 7, 40])
    pieces = [data[at : at + size] for at in range(0, len(data), size)]
    (events, error), (cut_events, cut_error) = record([data], external, separator), record(pieces, external, separator)
    assert (without_last_text(events), error) == (without_last_text(cut_events), cut_error), (seed, error, cut_error)
    outcomes.add(error and error.partition(":")[0])
    if separator and b"!" not in data and b"|" not in data:
        try:
            root = ET.fromstringlist(pieces)
        except ET.ParseError as refusal:
            assert str(refusal) == error, (seed, refusal, error)
        else:
            assert len(list(root.iter())) == sum(event[0] == "StartElementHandler" for event in events), seed
            assert error is None, seed
assert None in outcomes and len(outcomes) > 12, outcomes
