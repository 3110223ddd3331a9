//! A run's choices, and their text.
//!
//! The text is `v1`, then `i` and the number of interrupts allowed if there are any, then one part for each choice
//! that is not the default: `-`, the step, a letter for the kind of turn, and the thread. So: `v1i1-12r2-40i1`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Step, Turn, TurnKind};

const VERSION: &str = "v1";
const LETTERS: [(char, TurnKind); 3] = [('r', TurnKind::Run), ('i', TurnKind::Interrupt), ('t', TurnKind::Expire)];

/// All that it takes to repeat a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// How many interrupts the run may have, which decides where its steps end.
    pub interrupts: u32,
    /// The steps that do not take the default turn, in order.
    pub(crate) departures: Vec<(u32, Turn)>,
}

impl Schedule {
    pub(crate) fn of(steps: &[Step], interrupts: u32) -> Schedule {
        let departures = (0..).zip(steps).filter(|(_, step)| step.turn != step.point.turns[0]);
        Schedule { interrupts, departures: departures.map(|(index, step)| (index, step.turn)).collect() }
    }

    /// The same up to the step at `index`, which takes `turn`.
    pub(crate) fn branch(&self, index: u32, turn: Turn) -> Schedule {
        let earlier = self.departures.iter().copied().take_while(|(step, _)| *step < index);
        Schedule { interrupts: self.interrupts, departures: earlier.chain([(index, turn)]).collect() }
    }

    pub(crate) fn turn_at(&self, index: u32) -> Option<Turn> {
        let place = self.departures.binary_search_by_key(&index, |(step, _)| *step).ok()?;
        Some(self.departures[place].1)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(VERSION)?;
        if self.interrupts > 0 {
            write!(formatter, "i{}", self.interrupts)?;
        }
        self.departures.iter().try_for_each(|(step, turn)| {
            let (letter, _) = LETTERS.iter().find(|(_, kind)| *kind == turn.kind).ok_or(fmt::Error)?;
            write!(formatter, "-{step}{letter}{}", turn.thread)
        })
    }
}

fn parse_departure(text: &str) -> Option<(u32, Turn)> {
    let ((step, thread), kind) = LETTERS.iter().find_map(|&(letter, kind)| Some((text.split_once(letter)?, kind)))?;
    Some((step.parse().ok()?, Turn { thread: thread.parse().ok()?, kind }))
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        let malformed = || format!("{text:?} is not a schedule, which looks like {VERSION}-12r2-40r1");
        let mut parts = text.trim().split('-');
        let head = parts.next().unwrap_or_default();
        let (version, interrupts) = head.split_once('i').unwrap_or((head, "0"));
        if version != VERSION {
            let is_version = version.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
            let too_new = format!("the schedule has format {version}, and this pyweft reads only {VERSION}");
            return Err(if is_version { too_new } else { malformed() });
        }
        let departures = parts.map(parse_departure).collect::<Option<Vec<_>>>();
        let departures = departures.filter(|all| all.is_sorted_by(|earlier, later| earlier.0 < later.0));
        Ok(Schedule {
            interrupts: interrupts.parse().map_err(|_| malformed())?,
            departures: departures.ok_or_else(malformed)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    #[test]
    fn text_survives_a_round_trip() {
        for text in ["v1", "v1-12r2", "v1i2-3i1-40t0-41r11"] {
            assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn other_text_is_refused_with_a_reason() {
        for text in ["", "12r2", "v1-", "v1-3x1", "v1-5r1-4r1", "v1i-3r1", "v1-3r99999"] {
            assert!(text.parse::<Schedule>().unwrap_err().contains("is not a schedule"), "{text}");
        }
        assert!("v2-3r1".parse::<Schedule>().unwrap_err().contains("has format v2"));
    }
}
