//! Splits objects into the parts that threads can conflict on.

use std::sync::Arc;

use foldhash::HashMap;
use pyweft_checker::{Location, Run, Use};
use pyweft_objects::thread::{Access, CLASSES};
use pyweft_runtime::Lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    /// Which keys there are, and in what order. For an object with no keys, all of it.
    Shape,
    /// The values of all keys, as one who reads them all sees them.
    Values,
    /// Changes only when the whole is written, which every key must notice.
    Whole,
    Key(i64),
    /// Which class it is an instance of.
    Class,
    /// A class's list of its subclasses.
    Subclasses,
}

pub(crate) type Spot = (usize, Part);

pub(crate) const CLOCK: Spot = (0, Part::Shape);

/// Operators look these up in many ways, so they are tracked all together.
pub(crate) const SPECIAL_METHODS: Spot = (CLASSES, Part::Class);

/// The hidden state of the native module with this key.
pub(crate) fn settings(module: i64) -> Spot {
    (3, Part::Key(module))
}

/// What a thread's first step waits for.
pub(crate) fn birth(thread: u16) -> Spot {
    (0, Part::Key(thread.into()))
}

/// Where interrupts are sent to a thread.
pub(crate) fn inbox(thread: u16) -> Spot {
    (0, Part::Key(!i64::from(thread)))
}

pub(crate) fn spot_of<T>(object: &T) -> Spot {
    (std::ptr::from_ref(object).addr(), Part::Shape)
}

pub(crate) fn spot_of_lock(lock: &Arc<Lock>) -> Spot {
    spot_of::<Lock>(lock)
}

pub(crate) fn uses_for(access: Access) -> impl Iterator<Item = (Part, Use)> {
    let (first, second, key) = match access {
        Access::Read => ((Part::Shape, Use::Read), Some((Part::Values, Use::Read)), None),
        Access::Write => ((Part::Shape, Use::Write), Some((Part::Whole, Use::Write)), None),
        Access::WriteState => ((Part::Shape, Use::Write), None, None),
        Access::AddToState => ((Part::Shape, Use::Tally), None, None),
        Access::ReadSize | Access::ReadState => ((Part::Shape, Use::Read), None, None),
        Access::ReadKey(key) => ((Part::Whole, Use::Read), None, Some((key, Use::Read))),
        Access::WriteKey(key) => ((Part::Whole, Use::Read), Some((Part::Values, Use::Tally)), Some((key, Use::Write))),
        Access::PlaceKey(key) => ((Part::Whole, Use::Read), Some((Part::Shape, Use::Write)), Some((key, Use::Write))),
    };
    [Some(first), second, key.map(|(key, kind)| (Part::Key(key), kind))].into_iter().flatten()
}

fn tint_of(part: Part) -> u16 {
    match part {
        Part::Shape => 0,
        Part::Values => 1,
        Part::Whole => 2,
        Part::Class => 8,
        Part::Subclasses => 9,
        // A key that is not a well-mixed hash may be an address or a thread's id, which differ from run to run.
        Part::Key(key) if (0..1 << 48).contains(&key) => 3,
        Part::Key(key) => (key >> 8) as u16 | 4,
    }
}

/// A location, and how often it had been written at some moment.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub location: Location,
    writes: u32,
}

#[derive(Default)]
pub(crate) struct Locations {
    by_spot: HashMap<Spot, Location>,
    /// By location number.
    writes: Vec<u32>,
}

impl Locations {
    /// Makes the spot a location that has never been used, since a new object may have a dead one's address.
    pub fn renew(&mut self, spot: Spot, tint: u16, run: &mut Run) -> Location {
        let location = run.new_location(tint);
        self.writes.push(0);
        self.by_spot.insert(spot, location);
        location
    }

    pub fn sight(&mut self, spot: Spot, run: &mut Run) -> Sighting {
        let location = self.by_spot.get(&spot).copied().unwrap_or_else(|| self.renew(spot, tint_of(spot.1), run));
        Sighting { location, writes: self.writes[location.number as usize] }
    }

    pub fn record(&mut self, spot: Spot, kind: Use, run: &mut Run) -> Sighting {
        let sighting = self.sight(spot, run);
        self.writes[sighting.location.number as usize] += u32::from(kind.is_write());
        run.access(sighting.location, kind);
        sighting
    }

    pub fn has_changed(&self, sighting: &Sighting) -> bool {
        self.writes[sighting.location.number as usize] != sighting.writes
    }
}
