//! The counts and times of calls, by function and by caller.

use std::collections::BTreeMap;

use foldhash::HashMap;
use pyweft_objects::prelude::*;

/// The address of a code object, or of a native function's definition.
pub type Function = usize;
/// A caller and the function that it called. With no caller, it stands for all the function's calls.
pub type Route = (Option<Function>, Function);

/// Times are in the timer's ticks.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub calls: u64,
    pub recursive_calls: u64,
    pub total_time: i64,
    pub own_time: i64,
    /// How many of the calls are in progress.
    depth: usize,
}

/// Where in a track the tallies for one route are. They are the same if the route has no caller.
#[derive(Clone, Copy)]
struct Places {
    of_function: usize,
    of_route: usize,
}

impl Places {
    #[inline(always)]
    fn update(self, tallies: &mut [Tally], change: impl Fn(&mut Tally)) {
        change(&mut tallies[self.of_function]);
        if self.of_route != self.of_function {
            change(&mut tallies[self.of_route]);
        }
    }
}

struct Call {
    function: Function,
    places: Places,
    start: i64,
    time_in_callees: i64,
}

/// What one thread at a time records, so that the calls of different threads never nest.
/// Any thread may take it over while no call is in progress.
#[derive(Default)]
struct Track {
    thread: u64,
    stack: Vec<Call>,
    places: HashMap<Route, Places>,
    tallies: Vec<Tally>,
    charge: memory::Charge,
}

impl Track {
    #[inline(always)]
    fn route_to(&self, function: Function, counts_callers: bool) -> Route {
        (self.stack.last().filter(|_| counts_callers).map(|call| call.function), function)
    }

    /// Adds the route's tallies if they are missing.
    fn places_of(&mut self, route: Route) -> PyResult<Places> {
        if let Some(places) = self.places.get(&route) {
            return Ok(*places);
        }
        let of_function = route.0.map(|_| self.places_of((None, route.1))).transpose()?;
        let of_route = self.tallies.len();
        let places = Places { of_function: of_function.map_or(of_route, |places| places.of_function), of_route };
        memory::reserve_entry(&mut self.places)?;
        memory::push(&mut self.tallies, Tally::default())?;
        self.places.insert(route, places);
        self.update_charge();
        Ok(places)
    }

    /// The stack must have room.
    #[inline(always)]
    fn push(&mut self, thread: u64, function: Function, places: Places, now: i64) {
        self.stack.push(Call { function, places, start: now, time_in_callees: 0 });
        places.update(&mut self.tallies, |tally| tally.depth += 1);
        self.thread = thread;
    }

    #[cold]
    fn grow_stack(&mut self) -> PyResult<()> {
        memory::reserve(&mut self.stack, 1).map(|()| self.update_charge())
    }

    fn update_charge(&mut self) {
        let tallies = self.tallies.capacity() * size_of::<(Tally, Route, Places)>();
        self.charge.set(tallies + self.stack.capacity() * size_of::<Call>());
    }

    /// Ends calls until `depth` are left.
    #[inline(always)]
    fn unwind(&mut self, depth: usize, now: i64) {
        while self.stack.len() > depth
            && let Some(call) = self.stack.pop()
        {
            // A program's own timer can give any numbers.
            let elapsed = now.wrapping_sub(call.start);
            if let Some(caller) = self.stack.last_mut() {
                caller.time_in_callees = caller.time_in_callees.wrapping_add(elapsed);
            }
            call.places.update(&mut self.tallies, |tally| {
                tally.depth -= 1;
                tally.calls += 1;
                tally.own_time = tally.own_time.wrapping_add(elapsed.wrapping_sub(call.time_in_callees));
                if tally.depth == 0 {
                    tally.total_time = tally.total_time.wrapping_add(elapsed);
                } else {
                    tally.recursive_calls += 1;
                }
            });
        }
    }
}

#[derive(Trace, Default)]
pub struct Tallies {
    #[trace(skip)]
    tracks: Vec<Track>,
}

impl Tallies {
    #[inline(always)]
    fn track_in_use(&self, thread: u64) -> Option<usize> {
        self.tracks.iter().position(|track| track.thread == thread && !track.stack.is_empty())
    }

    #[inline(always)]
    fn track_for(&self, thread: u64) -> Option<usize> {
        self.track_in_use(thread).or_else(|| self.tracks.iter().position(|track| track.stack.is_empty()))
    }

    /// Starts a call, and says whether the function may be new.
    pub fn enter(&mut self, thread: u64, function: Function, counts_callers: bool, now: i64) -> PyResult<bool> {
        let index = self.track_for(thread).unwrap_or(self.tracks.len());
        if index == self.tracks.len() {
            memory::push(&mut self.tracks, Track::default())?;
        }
        let track = &mut self.tracks[index];
        if track.stack.len() == track.stack.capacity() {
            track.grow_stack()?;
        }
        let count = track.tallies.len();
        let places = track.places_of(track.route_to(function, counts_callers))?;
        track.push(thread, function, places, now);
        Ok(track.tallies.len() > count)
    }

    /// Starts a call if its route is known and that takes no memory, and says whether it did.
    #[inline]
    pub fn try_enter(&mut self, thread: u64, function: Function, counts_callers: bool, now: i64) -> bool {
        let Some(track) = self.track_for(thread).map(|index| &mut self.tracks[index]) else { return false };
        let places = track.places.get(&track.route_to(function, counts_callers)).copied();
        let places = places.filter(|_| track.stack.len() < track.stack.capacity());
        places.map(|places| track.push(thread, function, places, now)).is_some()
    }

    /// Ends the latest call of a function. There is none if it began before the profiler was enabled.
    #[inline]
    pub fn leave(&mut self, thread: u64, function: Function, now: i64) {
        if let Some(track) = self.track_in_use(thread).map(|index| &mut self.tracks[index])
            && let Some(depth) = track.stack.iter().rposition(|call| call.function == function)
        {
            track.unwind(depth, now);
        }
    }

    pub fn has_calls_in_progress(&self) -> bool {
        self.tracks.iter().any(|track| !track.stack.is_empty())
    }

    pub fn leave_all(&mut self, now: i64) {
        self.tracks.iter_mut().for_each(|track| track.unwind(0, now));
    }

    /// The sums over all threads.
    pub fn totals(&self) -> PyResult<BTreeMap<Route, Tally>> {
        memory::check(
            self.tracks.iter().map(|track| track.tallies.len()).sum::<usize>() * 2 * size_of::<(Route, Tally)>(),
        )?;
        let mut totals = BTreeMap::<Route, Tally>::new();
        for track in &self.tracks {
            for (route, places) in &track.places {
                let (total, tally) = (totals.entry(*route).or_default(), &track.tallies[places.of_route]);
                total.calls += tally.calls;
                total.recursive_calls += tally.recursive_calls;
                total.total_time = total.total_time.wrapping_add(tally.total_time);
                total.own_time = total.own_time.wrapping_add(tally.own_time);
            }
        }
        Ok(totals)
    }
}
