//! Binary states times rounded weights: the sums of one word's rows are exact integers.

use fearless_simd::{Level, f32x16, i16x32, i32x16, prelude::*};
use rbm_core::Write;

use super::bits::{Bits, Kind};
use crate::storage::line::Line;
use crate::storage::panels::{PANEL, by_width};
use crate::storage::prefetch::{self, Ahead};
use crate::storage::rounded::Rounded;

/// The factor of a unit that has gone off, and of one that has come on.
static SIGNS: [[i16; 2]; 2] = [[-1; 2], [1; 2]];

/// Puts the products of one word with one or two panels into their sums. A panel that is not rounded adds zeros.
pub(crate) fn add_rounded(level: Level, sums: &mut [&mut [Line]], bits: &Bits, weights: &Rounded) {
    let width = sums[0].len() / bits.rows.len();
    prefetch::along(|ahead| by_width!(width, level, add_word(sums, bits, weights, ahead)));
}

#[inline(always)]
fn add_word<S: Simd, const WIDTH: usize>(
    simd: S,
    sums: &mut [&mut [Line]],
    bits: &Bits,
    weights: &Rounded,
    ahead: &mut Ahead,
) {
    // Each kind gets a loop of its own.
    match Kind::of(bits.left) {
        Kind::Changes => add::<S, WIDTH>(simd, Kind::Changes, sums, bits, weights, ahead),
        Kind::Zeros => add::<S, WIDTH>(simd, Kind::Zeros, sums, bits, weights, ahead),
        Kind::Ones => add::<S, WIDTH>(simd, Kind::Ones, sums, bits, weights, ahead),
        Kind::Grey => unreachable!("only binary states meet rounded weights"),
    }
}

#[inline(always)]
fn add<S: Simd, const WIDTH: usize>(
    simd: S,
    kind: Kind,
    sums: &mut [&mut [Line]],
    &Bits { left, ref rows, ref words, write }: &Bits,
    weights: &Rounded,
    ahead: &mut Ahead,
) {
    let word = words.start;
    let units = PANEL.min(left.matrix.columns - word * PANEL);
    let mut start = [i16x32::splat(simd, 0); WIDTH];
    for row in weights.rows.iter().take(if kind == Kind::Zeros { units } else { 0 }) {
        for (sum, line) in start.iter_mut().zip(row) {
            *sum += line.load(simd).bitcast::<i16x32<S>>();
        }
    }
    // Each sum is read from the upper half of 32 bits.
    let [low_scale, high_scale] = weights.quanta.map(|quantum| quantum.unwrap_or(0.0) / 65536.0);
    let (low, high) = sums.split_first_mut().expect("there is a panel");
    let low = low.as_chunks_mut::<WIDTH>().0;
    let high = high.first_mut().map_or(&mut [][..], |high| high);
    let high_width = high.len() / rows.len();
    let earlier = left.earlier_words(word, rows.clone());
    for ((at, now), low) in left.index.words(word, rows.clone()).enumerate().zip(low) {
        ahead.load(simd, 1);
        let mut bits = kind.bits(now, earlier.get(at), units);
        if bits == 0 && kind != Kind::Zeros && write == Write::Add {
            continue;
        }
        let mut pairs = start;
        while bits != 0 {
            let bit = bits.trailing_zeros() as usize;
            let sign: i16x32<S> = i32x16::splat(simd, bytemuck::cast(SIGNS[(now >> bit & 1) as usize])).bitcast();
            for (pair, line) in pairs.iter_mut().zip(&weights.rows[bit]) {
                let line: i16x32<S> = line.load(simd).bitcast();
                *pair = match kind {
                    Kind::Zeros => *pair - line,
                    Kind::Changes => *pair + line * sign,
                    Kind::Ones | Kind::Grey => *pair + line,
                };
            }
            bits &= bits - 1;
        }
        for (sum, pair) in low.iter_mut().zip(pairs) {
            put(sum, write, pair.bitcast::<i32x16<S>>() << 16, low_scale);
        }
        let high = &mut high[at * high_width..][..high_width];
        for (line, pair) in pairs.into_iter().enumerate() {
            if let Some(sum) = high.get_mut(line) {
                put(sum, write, pair.bitcast::<i32x16<S>>() & !0xffff, high_scale);
            }
        }
    }
}

#[inline(always)]
fn put<S: Simd>(sum: &mut Line, write: Write, integers: i32x16<S>, scale: f32) {
    let terms: f32x16<S> = integers.to_float();
    if write == Write::Add { terms.mul_add(scale, sum.load(terms.token())) } else { terms * scale }
        .store_array(&mut sum.0);
}
