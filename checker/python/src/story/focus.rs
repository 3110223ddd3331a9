//! Finds the threads and the entries that bear on a failure.

use foldhash::HashSet;
use pyweft_checker::{ThreadNumber, Trace, Use};

use super::{Entry, Finale, Reason, Story};

/// How many of a thread's entries on each side of a preemption are taken for what was cut in two.
const REACH: usize = 2;

pub(super) struct Focus {
    /// In order.
    pub threads: Vec<ThreadNumber>,
    /// The entries that must be drawn.
    pub entries: HashSet<usize>,
}

/// Whether `writer` changes data that `reader` uses. Locks and joins only put things in order.
fn feeds(writer: &Entry, reader: &Entry) -> bool {
    let mut written = writer.accesses.iter().filter(|access| matches!(access.kind, Use::Write | Use::Tally));
    writer.agent() != reader.agent()
        && written.any(|write| {
            reader.accesses.iter().any(|it| it.location == write.location && it.kind.conflicts_with(write.kind))
        })
}

impl Story {
    fn own_entries(&self, thread: ThreadNumber) -> impl DoubleEndedIterator<Item = (usize, &Entry)> + Clone {
        self.entries.iter().enumerate().filter(move |(_, entry)| entry.thread == thread && !entry.accesses.is_empty())
    }

    /// The thread's last entry before `end` that used what another thread had written, and that write.
    fn last_input(&self, thread: ThreadNumber, end: usize) -> Option<[usize; 2]> {
        const FURTHEST: usize = 500;
        let readers = self.own_entries(thread).rev().filter(|(index, entry)| *index < end && !entry.is_in_library);
        readers.take(FURTHEST).find_map(|(index, reader)| {
            Some([index, self.entries[..index].iter().rposition(|writer| feeds(writer, reader))?])
        })
    }

    /// The thread's entries around a preemption before `step`, and the first that got in between.
    fn intrusion(&self, thread: ThreadNumber, step: u32) -> Vec<usize> {
        let own = self.own_entries(thread);
        let before = own.clone().rev().filter(|(_, entry)| entry.step < step).take(REACH);
        let after: Vec<_> = own.filter(|(_, entry)| entry.step >= step).take(REACH).collect();
        let gap = self.entries.partition_point(|entry| entry.step < step)
            ..after.first().map_or(self.entries.len(), |it| it.0);
        let cut: Vec<_> = before.chain(after).collect();
        let intrudes = |index: &usize| cut.iter().any(|(_, own)| feeds(&self.entries[*index], own));
        let reads = |index: &usize| cut.iter().any(|(_, own)| feeds(own, &self.entries[*index]));
        let intruders = gap.clone().find(intrudes).or_else(|| gap.clone().find(reads));
        cut.iter().map(|(index, _)| *index).chain(intruders).collect()
    }

    pub(super) fn focus(&self, trace: &Trace, holders: &[Option<ThreadNumber>]) -> Focus {
        let all = 0..holders.len() as ThreadNumber;
        let has_ended = |thread: &ThreadNumber| self.last_reasons.get(thread).is_some_and(|it| it.0 == Reason::Ended);
        let mut threads: Vec<_> = match self.finale {
            Finale::Details(thread, _) => vec![thread],
            _ => all.filter(|thread| !has_ended(thread)).chain(holders.iter().copied().flatten()).collect(),
        };
        let mut entries = Vec::new();
        for &thread in &threads {
            let Some(cause @ [_, write]) = self.last_input(thread, self.entries.len()) else { continue };
            entries.extend(cause);
            if trace.preemptions() == 0 {
                entries.extend(self.last_input(self.entries[write].thread, write + 1).into_iter().flatten());
            }
        }
        for (index, step) in (0..).zip(&trace.steps).filter(|(_, step)| step.is_preemption()) {
            let thread = step.point.running.unwrap_or(step.turn.thread);
            threads.push(thread);
            entries.extend(self.intrusion(thread, index));
        }
        // With no write to blame, the fault may be one that has not been made yet, by any thread.
        if entries.is_empty() {
            threads.extend(self.entries.iter().map(|entry| entry.thread));
        }
        threads.extend(entries.iter().map(|index| self.entries[*index].thread));
        threads.sort_unstable();
        threads.dedup();
        Focus { threads, entries: entries.into_iter().collect() }
    }
}
