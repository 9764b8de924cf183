//! The transposition of a square of values, in the pieces that suit each instruction set.

use fearless_simd::{f32x4, prelude::*};

use super::level::LANES;

/// Reads each `row` of a square, and gives `put` its columns in pieces: the column, the piece's first row, and its values.
#[inline(always)]
pub fn transpose<'a, S: Simd>(
    simd: S,
    row: impl Fn(usize) -> &'a [f32; LANES],
    mut put: impl FnMut(usize, usize, &[f32]),
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::whole(avx512, row, put);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::by_eights(avx2, row, put);
    }
    for top in [0, 4, 8, 12] {
        for left in [0, 4, 8, 12] {
            let piece = |below: usize| &row(top + below)[left..left + 4];
            let (a, b) = f32x4::from_slice(simd, piece(0)).interleave(f32x4::from_slice(simd, piece(2)));
            let (c, d) = f32x4::from_slice(simd, piece(1)).interleave(f32x4::from_slice(simd, piece(3)));
            let (first, second) = a.interleave(c);
            let (third, fourth) = b.interleave(d);
            for (column, vector) in (left..).zip([first, second, third, fourth]) {
                put(column, top, &vector.to_array());
            }
        }
    }
}

/// Shuffles that stay within the quarters of a register, or move them whole, take half the time of free ones.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        __m256, __m512, _mm256_unpackhi_ps, _mm256_unpacklo_ps, _mm512_shuffle_f32x4, _mm512_unpackhi_ps,
        _mm512_unpacklo_ps,
    };

    use fearless_simd::{Avx2, Avx512, f32x4, f32x8, f32x16, kernel, prelude::*};

    use super::LANES;

    #[inline(always)]
    pub(super) fn by_eights<'a>(
        avx2: Avx2,
        row: impl Fn(usize) -> &'a [f32; LANES],
        mut put: impl FnMut(usize, usize, &[f32]),
    ) {
        kernel!(
            #[inline(always)]
            fn interleave(_avx2: Avx2, a: __m256, b: __m256) -> [__m256; 2] {
                [_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)]
            }
        );
        for top in [0, 8] {
            for left in [0, 4, 8, 12] {
                let mut pieces: [__m256; 4] = [f32x8::splat(avx2, 0.0).into(); 4];
                for (piece, upper) in pieces.iter_mut().zip(top..) {
                    let lower = f32x4::from_slice(avx2, &row(upper + 4)[left..left + 4]);
                    *piece = f32x4::from_slice(avx2, &row(upper)[left..left + 4]).combine(lower).into();
                }
                let [a, b] = interleave(avx2, pieces[0], pieces[2]);
                let [c, d] = interleave(avx2, pieces[1], pieces[3]);
                let [first, second] = interleave(avx2, a, c);
                let [third, fourth] = interleave(avx2, b, d);
                for (column, vector) in (left..).zip([first, second, third, fourth]) {
                    put(column, top, &f32x8::simd_from(avx2, vector).to_array());
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn whole<'a>(
        avx512: Avx512,
        row: impl Fn(usize) -> &'a [f32; LANES],
        mut put: impl FnMut(usize, usize, &[f32]),
    ) {
        let mut square: [__m512; LANES] = [f32x16::splat(avx512, 0.0).into(); LANES];
        for (number, vector) in square.iter_mut().enumerate() {
            *vector = f32x16::load_array_ref(avx512, row(number)).into();
        }
        let square = exchange::<1>(avx512, exchange::<2>(avx512, exchange::<8>(avx512, exchange::<4>(avx512, square))));
        for (column, &vector) in square.iter().enumerate() {
            put(column, 0, &f32x16::simd_from(avx512, vector).to_array());
        }
    }

    /// One round of a transposition, between the rows whose numbers differ in `BIT`.
    #[inline(always)]
    fn exchange<const BIT: usize>(avx512: Avx512, mut square: [__m512; LANES]) -> [__m512; LANES] {
        kernel!(
            #[inline(always)]
            fn mix(_avx512: Avx512, a: __m512, b: __m512, by_quarters: bool) -> [__m512; 2] {
                match by_quarters {
                    true => [_mm512_shuffle_f32x4::<0x88>(a, b), _mm512_shuffle_f32x4::<0xdd>(a, b)],
                    false => [_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b)],
                }
            }
        );
        for pair in 0..LANES / 2 {
            let top = pair / BIT * 2 * BIT + pair % BIT;
            [square[top], square[top + BIT]] = mix(avx512, square[top], square[top + BIT], BIT >= 4);
        }
        square
    }
}
