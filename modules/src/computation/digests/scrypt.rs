//! The memory-hard core of scrypt (RFC 7914). It is written here so that it can poll.

use pyweft_objects::prelude::*;

type Block = [u32; 16];

/// Salsa20/8.
fn scramble(block: &mut Block) {
    const COLUMNS: [[usize; 4]; 4] = [[0, 4, 8, 12], [5, 9, 13, 1], [10, 14, 2, 6], [15, 3, 7, 11]];
    const ROWS: [[usize; 4]; 4] = [[0, 1, 2, 3], [5, 6, 7, 4], [10, 11, 8, 9], [15, 12, 13, 14]];
    let mut x = *block;
    for _ in 0..4 {
        for [a, b, c, d] in COLUMNS.into_iter().chain(ROWS) {
            x[b] ^= x[a].wrapping_add(x[d]).rotate_left(7);
            x[c] ^= x[b].wrapping_add(x[a]).rotate_left(9);
            x[d] ^= x[c].wrapping_add(x[b]).rotate_left(13);
            x[a] ^= x[d].wrapping_add(x[c]).rotate_left(18);
        }
    }
    block.iter_mut().zip(x).for_each(|(word, more)| *word = word.wrapping_add(more));
}

fn xor(into: &mut [u32], other: &[u32]) {
    into.iter_mut().zip(other).for_each(|(word, other)| *word ^= other);
}

/// BlockMix: the even outputs go first, and then the odd ones.
fn mix(input: &[Block], output: &mut [Block], t: &mut Thread) -> PyResult<()> {
    let mut carried = input[input.len() - 1];
    for (index, block) in input.iter().enumerate() {
        t.poll()?;
        xor(&mut carried, block);
        scramble(&mut carried);
        output[index / 2 + index % 2 * input.len() / 2] = carried;
    }
    Ok(())
}

/// ROMix, on a lane of a multiple of 128 bytes. `cost` is a power of two.
pub fn stretch(lane: &mut [u8], cost: usize, t: &mut Thread) -> PyResult<()> {
    let (words, _) = lane.as_chunks_mut::<4>();
    let mut state: Vec<Block> = memory::with_capacity(words.len() / 16)?;
    state.extend(words.chunks(16).map(|block| std::array::from_fn(|index| u32::from_le_bytes(block[index]))));
    let (size, mut next) = (state.len(), memory::copy(&state)?);
    let mut table = memory::with_capacity(cost * size)?;
    for round in 0..2 * cost {
        if round < cost {
            table.extend_from_slice(&state);
        } else {
            let chosen = state[size - 1][0] as usize % cost;
            xor(state.as_flattened_mut(), table[chosen * size..].as_flattened());
        }
        mix(&state, &mut next, t)?;
        std::mem::swap(&mut state, &mut next);
    }
    words.iter_mut().zip(state.as_flattened()).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    Ok(())
}
