//! A run's choices, and their text.
//!
//! The text is the format, such as `v2`, then a letter and a number for each of the [`Terms`] that is set, then one part
//! for each choice that is not the default: `-`, the step, a letter for the kind of turn, and the thread.
//! So: `v2i1-12r2-40i1`. A pick also has its choice, as in `7p0.2`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{SiteId, Step, Turn, TurnKind};

const LETTERS: [(char, TurnKind); 3] = [('r', TurnKind::Run), ('i', TurnKind::Interrupt), ('t', TurnKind::Expire)];

/// The rules for where steps end. A schedule replays only by those that it was saved under.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// A native operation is one step, and any timeout can expire at any moment.
    V1,
    #[default]
    V2,
}

/// What decides where a run's steps end, and which turns are on offer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub format: Format,
    /// `i`: how many interrupts the run may have.
    pub interrupts: u32,
    /// `a1`: whether every timeout can expire at any moment.
    pub all_timeouts: bool,
    /// `t`: a digest of the name of the test that is run, if the program is a suite.
    pub test: Option<u32>,
    /// `x`, for each: the sites at which the run takes no shortcut.
    pub exact: Vec<SiteId>,
}

/// All that it takes to repeat a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub terms: Terms,
    /// The steps that do not take the default turn, in order.
    pub(crate) departures: Vec<(u32, Turn)>,
}

impl Schedule {
    pub(crate) fn of(steps: &[Step], terms: &Terms) -> Schedule {
        let departures = (0..).zip(steps).filter(|(_, step)| step.turn != step.point.turns[0]);
        Schedule { terms: terms.clone(), departures: departures.map(|(index, step)| (index, step.turn)).collect() }
    }

    /// The same up to the step at `index`, which takes `turn`.
    pub(crate) fn branch(&self, index: u32, turn: Turn) -> Schedule {
        let earlier = self.departures.iter().copied().take_while(|(step, _)| *step < index);
        Schedule { terms: self.terms.clone(), departures: earlier.chain([(index, turn)]).collect() }
    }

    pub(crate) fn turn_at(&self, index: u32) -> Option<Turn> {
        let place = self.departures.binary_search_by_key(&index, |(step, _)| *step).ok()?;
        Some(self.departures[place].1)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Terms { format, interrupts, all_timeouts, test, exact } = &self.terms;
        formatter.write_str(if *format == Format::V1 { "v1" } else { "v2" })?;
        let set = [('i', *interrupts), ('a', u32::from(*all_timeouts))].into_iter().filter(|(_, number)| *number > 0);
        for (letter, number) in set.chain(test.map(|test| ('t', test))).chain(exact.iter().map(|site| ('x', *site))) {
            write!(formatter, "{letter}{number}")?;
        }
        self.departures.iter().try_for_each(|(step, Turn { thread, kind })| {
            if let TurnKind::Pick(choice) = kind {
                return write!(formatter, "-{step}p{thread}.{choice}");
            }
            let (letter, _) = LETTERS.iter().find(|(_, known)| known == kind).ok_or(fmt::Error)?;
            write!(formatter, "-{step}{letter}{thread}")
        })
    }
}

fn parse_departure(text: &str) -> Option<(u32, Turn)> {
    let ((step, thread), kind) = match text.split_once('.') {
        Some((turn, choice)) => (turn.split_once('p')?, TurnKind::Pick(choice.parse().ok()?)),
        None => LETTERS.iter().find_map(|&(letter, kind)| Some((text.split_once(letter)?, kind)))?,
    };
    Some((step.parse().ok()?, Turn { thread: thread.parse().ok()?, kind }))
}

/// Each letter, and the number that follows it.
fn parse_fields(text: &str) -> Option<Vec<(&str, u32)>> {
    let mut numbers = text.split(char::is_alphabetic);
    numbers.next().filter(|before| before.is_empty())?;
    text.matches(char::is_alphabetic)
        .zip(numbers)
        .map(|(letter, number)| Some((letter, number.parse().ok()?)))
        .collect()
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        let malformed = || format!("{text:?} is not a schedule, which looks like v2-12r2-40r1");
        let mut parts = text.trim().split('-');
        let mut fields = parts.next().and_then(parse_fields).ok_or_else(malformed)?.into_iter();
        let format = match fields.next() {
            Some(("v", 1)) => Format::V1,
            Some(("v", 2)) => Format::V2,
            Some(("v", other)) => {
                return Err(format!("the schedule has format v{other}, and this pyweft reads only v1 and v2"));
            }
            _ => return Err(malformed()),
        };
        let mut terms = Terms { format, ..Terms::default() };
        for field in fields {
            match (format, field) {
                (_, ("i", interrupts)) => terms.interrupts = interrupts,
                (Format::V2, ("a", 1)) => terms.all_timeouts = true,
                (Format::V2, ("t", test)) => terms.test = Some(test),
                (Format::V2, ("x", site)) => terms.exact.push(site),
                _ => return Err(malformed()),
            }
        }
        let departures = parts.map(parse_departure).collect::<Option<Vec<_>>>();
        let departures = departures.filter(|all| all.is_sorted_by(|earlier, later| earlier.0 < later.0));
        Ok(Schedule { terms, departures: departures.ok_or_else(malformed)? })
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    #[test]
    fn text_survives_a_round_trip() {
        for text in ["v1", "v1-12r2", "v1i2-3i1-40t0-41r11", "v2", "v2i1a1t0x7x81-3r1-7p0.2"] {
            assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn other_text_is_refused_with_a_reason() {
        for text in ["", "12r2", "v1-", "v1-3x1", "v1-5r1-4r1", "v1i-3r1", "v1-3r99999", "v1x3", "v2-3p1", "v2q1"] {
            assert!(text.parse::<Schedule>().unwrap_err().contains("is not a schedule"), "{text}");
        }
        assert!("v3-3r1".parse::<Schedule>().unwrap_err().contains("has format v3"));
    }
}
