//! A stable merge sort that makes use of the order already there, and asks few questions.
//!
//! `less` may fail or contradict itself. The sort then ends early or in some odd order, and never loses its place.
//! After a failure the slice holds no permutation, so callers sort copies, such as references and positions.

use crate::{PyResult, memory};

/// Shorter runs are lengthened by insertion.
const SHORTEST_RUN: usize = 32;
/// After one run has won this many times in a row, a search finds how long it goes on winning.
const STREAK: usize = 7;

pub fn merge_sort<T: Copy>(items: &mut [T], less: &mut impl FnMut(T, T) -> PyResult<bool>) -> PyResult<()> {
    let len = items.len();
    let mut scratch = Vec::new();
    // The start of each run that waits to be merged, and the depth of the boundary after it.
    let mut waiting: Vec<(usize, u32)> = Vec::new();
    let (mut start, mut end) = (0, next_run(items, less)?);
    loop {
        let next_end = end + next_run(&mut items[end..], less)?;
        let depth = if end == len { 0 } else { boundary_depth(start + end, end + next_end, len) };
        while let Some((earlier, _)) = waiting.pop_if(|(_, waiting_depth)| *waiting_depth >= depth) {
            merge(&mut items[earlier..end], start - earlier, &mut scratch, less)?;
            start = earlier;
        }
        if end == len {
            return Ok(());
        }
        waiting.push((start, depth));
        (start, end) = (end, next_end);
    }
}

/// The powersort rule: how often the whole must be halved to part the middles of two runs, which are given doubled.
fn boundary_depth(left_middle: usize, right_middle: usize, len: usize) -> u32 {
    let fraction = |doubled: usize| (((doubled as u128) << 63) / len as u128) as u64;
    (fraction(left_middle) ^ fraction(right_middle)).leading_zeros()
}

/// Puts a prefix in order, and gives its length.
fn next_run<T: Copy>(items: &mut [T], less: &mut impl FnMut(T, T) -> PyResult<bool>) -> PyResult<usize> {
    if items.len() < 2 {
        return Ok(items.len());
    }
    let (is_descending, mut end) = (less(items[1], items[0])?, 2);
    while end < items.len() && less(items[end], items[end - 1])? == is_descending {
        end += 1;
    }
    if is_descending {
        items[..end].reverse();
    }
    let wanted = if items.len() < 2 * SHORTEST_RUN { items.len() } else { SHORTEST_RUN };
    while end < wanted {
        let item = items[end];
        let place = bisect(&items[..end], |other| Ok(!less(item, other)?))?;
        items.copy_within(place..end, place + 1);
        items[place] = item;
        end += 1;
    }
    Ok(end)
}

/// How many items at the front satisfy `holds`.
fn bisect<T: Copy>(items: &[T], mut holds: impl FnMut(T) -> PyResult<bool>) -> PyResult<usize> {
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(items[middle])? { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low)
}

/// As `bisect`, but quicker when the answer is small.
fn gallop<T: Copy>(items: &[T], mut holds: impl FnMut(T) -> PyResult<bool>) -> PyResult<usize> {
    let (mut low, mut probe) = (0, 0);
    while probe < items.len() && holds(items[probe])? {
        (low, probe) = (probe + 1, 2 * probe + 1);
    }
    Ok(low + bisect(&items[low..probe.min(items.len())], holds)?)
}

/// Merges the runs before and after `middle`, neither of which is empty.
fn merge<T: Copy>(
    items: &mut [T],
    middle: usize,
    scratch: &mut Vec<T>,
    less: &mut impl FnMut(T, T) -> PyResult<bool>,
) -> PyResult<()> {
    let first_right = items[middle];
    let mut place = gallop(&items[..middle], |item| Ok(!less(first_right, item)?))?;
    scratch.clear();
    memory::reserve(scratch, middle - place)?;
    scratch.extend_from_slice(&items[place..middle]);
    // `place + left.len() == right` throughout, so nothing is overwritten before it has moved.
    let (mut left, mut right) = (&scratch[..], middle);
    let (mut streak, mut was_right) = (0, false);
    while let (Some(&left_item), Some(&right_item)) = (left.first(), items.get(right)) {
        let is_right = less(right_item, left_item)?;
        items[place] = if is_right { right_item } else { left_item };
        place += 1;
        right += usize::from(is_right);
        left = &left[usize::from(!is_right)..];
        streak = if is_right == was_right { streak + 1 } else { 1 };
        was_right = is_right;
        if streak < STREAK {
            continue;
        }
        streak = 0;
        if is_right {
            let count = gallop(&items[right..], |item| less(item, left_item))?;
            items.copy_within(right..right + count, place);
            (place, right) = (place + count, right + count);
        } else {
            let count = gallop(left, |item| Ok(!less(right_item, item)?))?;
            items[place..place + count].copy_from_slice(&left[..count]);
            (place, left) = (place + count, &left[count..]);
        }
    }
    items[place..place + left.len()].copy_from_slice(left);
    Ok(())
}
