//! One set of operations over a number and over vectors of four or eight.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{
    Bytes, Select, Simd, SimdBase, SimdFloat, f64x4, f64x8, mask64x4, mask64x8, u64x4, u64x8,
};

pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    type Test: Copy;

    /// `value` in as many lanes as `self` has.
    fn like(self, value: f64) -> Self;
    fn below(self, other: Self) -> Self::Test;
    fn equals(self, other: Self) -> Self::Test;
    /// `self` where the test holds, `otherwise` elsewhere.
    fn when(self, test: Self::Test, otherwise: Self) -> Self;
    /// `self * factor + term`, rounded once.
    fn fused(self, factor: Self, term: Self) -> Self;
    fn root(self) -> Self;
    /// The nearest integer, ties to even.
    fn nearest(self) -> Self;
    fn bits_left(self, count: u32) -> Self;
    fn bits_right(self, count: u32) -> Self;
    fn bits_and(self, mask: u64) -> Self;
    fn bits_or(self, mask: u64) -> Self;

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.bits_and(u64::MAX >> 1)
    }

    #[inline(always)]
    fn squared(self) -> Self {
        self * self
    }

    /// NaN becomes `floor`.
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        self.when(floor.below(self), floor)
    }

    /// NaN becomes `ceiling`.
    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        self.when(self.below(ceiling), ceiling)
    }

    #[inline(always)]
    fn clipped(self, lower: Self, upper: Self) -> Self {
        self.at_least(lower).at_most(upper)
    }
}

impl Lanes for f64 {
    type Test = bool;

    #[inline(always)]
    fn like(self, value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn below(self, other: Self) -> bool {
        self < other
    }
    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self == other
    }
    #[inline(always)]
    fn when(self, test: bool, otherwise: Self) -> Self {
        if test { self } else { otherwise }
    }
    #[inline(always)]
    fn fused(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
    #[inline(always)]
    fn root(self) -> Self {
        f64::sqrt(self)
    }
    #[inline(always)]
    fn nearest(self) -> Self {
        self.round_ties_even()
    }
    #[inline(always)]
    fn bits_left(self, count: u32) -> Self {
        Self::from_bits(self.to_bits() << count)
    }
    #[inline(always)]
    fn bits_right(self, count: u32) -> Self {
        Self::from_bits(self.to_bits() >> count)
    }
    #[inline(always)]
    fn bits_and(self, mask: u64) -> Self {
        Self::from_bits(self.to_bits() & mask)
    }
    #[inline(always)]
    fn bits_or(self, mask: u64) -> Self {
        Self::from_bits(self.to_bits() | mask)
    }
}

/// Keeps the long emulation of a fused multiply-add from being copied into every kernel.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn out_of_line<T>(compute: impl FnOnce() -> T) -> T {
    compute()
}

macro_rules! vector_of {
    ($lanes:literal, $cursor:ident, $floats:ident, $words:ident, $mask:ident) => {
        impl<S: Simd> Lanes for $floats<S> {
            type Test = $mask<S>;

            #[inline(always)]
            fn like(self, value: f64) -> Self {
                Self::splat(self.simd, value)
            }
            #[inline(always)]
            fn below(self, other: Self) -> Self::Test {
                self.simd_lt(other)
            }
            #[inline(always)]
            fn equals(self, other: Self) -> Self::Test {
                self.simd_eq(other)
            }
            #[inline(always)]
            fn when(self, test: Self::Test, otherwise: Self) -> Self {
                test.select(self, otherwise)
            }
            #[inline(always)]
            fn fused(self, factor: Self, term: Self) -> Self {
                #[cfg(target_arch = "x86_64")]
                if self.simd.level().as_avx2().is_none() {
                    return out_of_line(|| self.mul_add_precise(factor, term));
                }
                self.mul_add_precise(factor, term)
            }
            // On x86 one instruction does just what the comparison does, with NaN and zeros too.
            #[cfg(target_arch = "x86_64")]
            #[inline(always)]
            fn at_least(self, floor: Self) -> Self {
                self.max(floor)
            }
            #[cfg(target_arch = "x86_64")]
            #[inline(always)]
            fn at_most(self, ceiling: Self) -> Self {
                self.min(ceiling)
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn nearest(self) -> Self {
                self.round_ties_even()
            }
            #[inline(always)]
            fn bits_left(self, count: u32) -> Self {
                (self.bitcast::<$words<S>>() << count).bitcast()
            }
            #[inline(always)]
            fn bits_right(self, count: u32) -> Self {
                (self.bitcast::<$words<S>>() >> count).bitcast()
            }
            #[inline(always)]
            fn bits_and(self, mask: u64) -> Self {
                (self.bitcast::<$words<S>>() & mask).bitcast()
            }
            #[inline(always)]
            fn bits_or(self, mask: u64) -> Self {
                (self.bitcast::<$words<S>>() | mask).bitcast()
            }
        }

        /// The place in a row where a kernel loads and stores its next vector.
        #[derive(Clone, Copy)]
        pub struct $cursor<S>(pub S, pub usize);

        impl<S: Simd> $cursor<S> {
            #[inline(always)]
            pub fn splat(self, value: f64) -> $floats<S> {
                $floats::splat(self.0, value)
            }
            #[inline(always)]
            pub fn load(self, row: &[f64]) -> $floats<S> {
                $floats::from_slice(self.0, &row[self.1..self.1 + $lanes])
            }
            #[inline(always)]
            pub fn store(self, row: &mut [f64], value: $floats<S>) {
                value.store_slice(&mut row[self.1..self.1 + $lanes]);
            }
            /// The place of each lane in the row.
            #[inline(always)]
            pub fn places(self) -> $floats<S> {
                $floats::from_fn(self.0, |lane| lane as f64) + self.1 as f64
            }
        }
    };
}

vector_of!(8, Wide, f64x8, u64x8, mask64x8);
vector_of!(4, Narrow, f64x4, u64x4, mask64x4);

impl<S: Simd> Narrow<S> {
    /// `value` in the last `count` lanes, and `filler` in the others.
    #[inline(always)]
    pub fn last(self, count: usize, value: f64x4<S>, filler: f64) -> f64x4<S> {
        const RAMP: [f64; 8] = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0];
        let keep = Narrow(self.0, count).load(&RAMP);
        value.when(self.splat(0.0).below(keep), self.splat(filler))
    }
}

/// A place in a row too short for any vector.
#[derive(Clone, Copy)]
pub struct Single(pub usize);

impl Single {
    #[inline(always)]
    pub fn load(self, row: &[f64]) -> f64 {
        row[self.0]
    }
    #[inline(always)]
    pub fn store(self, row: &mut [f64], value: f64) {
        row[self.0] = value;
    }
    #[inline(always)]
    pub fn splat(self, value: f64) -> f64 {
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::vectorised;

    #[test]
    fn vectors_clip_nan_and_zeros_as_numbers_do() {
        let row = [f64::NAN, -0.0, 0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, 0.5];
        for (lower, upper) in [(0.0, 1.0), (-1.0, 0.0), (-0.0, 0.0)] {
            let clipped = vectorised!(simd => {
                let at = Wide(simd, 0);
                at.load(&row).clipped(at.splat(lower), at.splat(upper)).to_array()
            });
            assert_eq!(clipped.map(f64::to_bits), row.map(|x| x.clipped(lower, upper).to_bits()));
        }
    }
}
