//! Vector kernels, written once and compiled for every instruction set.
//!
//! A kernel gives the same bits on all of them: it has eight logical lanes and a fixed order of
//! summation, and fuses a multiply-add only where it says so, in software if the CPU cannot.

mod lanes;

use std::sync::LazyLock;

use fearless_simd::Level;
pub use fearless_simd::Simd;
pub use lanes::{Lanes, Narrow, Single, Wide};

/// Rows are padded to a multiple of this many values, so that kernels need no scalar tail.
pub const PADDING: usize = 4;

pub const fn padded(len: usize) -> usize {
    len.next_multiple_of(PADDING)
}

static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    let capped = match std::env::var("ESSAIM_SIMD").as_deref() {
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map(Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        Ok("sse4.2") => best.as_sse4_2().map(Level::Sse4_2),
        #[cfg(target_arch = "x86_64")]
        Ok("sse2") => best.as_sse2().map(Level::Sse2),
        _ => None,
    };
    capped.unwrap_or(best)
});

/// The best instruction set of this CPU, or the lower one that `ESSAIM_SIMD` names.
#[inline(always)]
pub fn level() -> Level {
    *LEVEL
}

pub fn level_name() -> &'static str {
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "x86_64")]
        Level::Sse4_2(_) => "sse4.2",
        #[cfg(target_arch = "x86_64")]
        Level::Sse2(_) => "sse2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "portable",
    }
}

/// Runs `body` on the chosen instruction set. What it calls with `simd` must be `inline(always)`.
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::numeric::simd::level(), $simd => $body)
    };
}

/// Runs `body` on each vector of padded rows of length `len`; `at` loads and stores there.
macro_rules! for_lanes {
    ($simd:expr, $len:expr, |$at:ident| $body:expr) => {{
        let len: usize = $len;
        for block in 0..len / 8 {
            let $at = $crate::numeric::simd::Wide($simd, 8 * block);
            $body;
        }
        if len % 8 != 0 {
            let $at = $crate::numeric::simd::Narrow($simd, len / 8 * 8);
            $body;
        }
    }};
}

/// Runs `body` with `len` bound to the length of padded rows. It is compiled again for each of the
/// shortest lengths, where the loops over a row and their checks then vanish.
macro_rules! for_stride {
    ($stride:expr, |$len:ident| $body:expr) => {
        $crate::numeric::simd::for_stride!(4, 8, 12, 16; $stride, |$len| $body)
    };
    ($($short:literal),+; $stride:expr, |$len:ident| $body:expr) => {
        match $stride {
            $($short => {
                let $len: usize = $short;
                $body
            })+
            $len => $body,
        }
    };
}

/// Folds `term` over `len` places with the `Lanes` method `op`. The slices need no padding.
macro_rules! fold_lanes {
    ($simd:expr, $len:expr, $identity:expr, $op:path, |$at:ident| $term:expr) => {{
        let len: usize = $len;
        if len < 4 {
            let mut total: f64 = $identity;
            for place in 0..len {
                let $at = $crate::numeric::simd::Single(place);
                total = $op(total, $term);
            }
            total
        } else {
            let mut wide = $crate::numeric::simd::Wide($simd, 0).splat($identity);
            for block in 0..len / 8 {
                let $at = $crate::numeric::simd::Wide($simd, 8 * block);
                wide = $op(wide, $term);
            }
            let (low, high) = fearless_simd::SimdSplit::split(wide);
            let mut narrow = $op(low, high);
            if len & 4 != 0 {
                let $at = $crate::numeric::simd::Narrow($simd, len / 8 * 8);
                narrow = $op(narrow, $term);
            }
            if len % 4 != 0 {
                // The last vector overlaps the one before it; the overlap is masked off.
                let $at = $crate::numeric::simd::Narrow($simd, len - 4);
                narrow = $op(narrow, $at.last(len % 4, $term, $identity));
            }
            $op($op(narrow[0], narrow[2]), $op(narrow[1], narrow[3]))
        }
    }};
}

macro_rules! sum_lanes {
    ($simd:expr, $len:expr, |$at:ident| $term:expr) => {
        $crate::numeric::simd::fold_lanes!($simd, $len, 0.0, std::ops::Add::add, |$at| $term)
    };
}

pub(crate) use {fold_lanes, for_lanes, for_stride, sum_lanes, vectorised};
