//! Elementary functions with the same bits on every platform, for numbers and vectors alike.
//!
//! The polynomials are Chebyshev fits on the reduced ranges, within 4e-16.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LOG2_E, PI, SQRT_2};

use crate::numeric::simd::Lanes;

// ln 2 in two parts; the first has trailing zeros, so that its small multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
const TWO_52: f64 = (1u64 << 52) as f64;

/// `factor` times a polynomial, by Horner's rule. A constant factor costs nothing.
#[inline(always)]
fn polynomial<V: Lanes, const N: usize>(x: V, coefficients: [f64; N], factor: f64) -> V {
    let mut sum = x.like(factor * coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.fused(x, x.like(factor * coefficients[power]));
    }
    sum
}

/// `amplitude` sin(pi r) for |r| <= 1/2.
#[inline(always)]
fn half_wave<V: Lanes>(r: V, amplitude: f64) -> V {
    const SERIES: [f64; 8] = [
        PI.next_down(),
        -5.167_712_780_049_785_5,
        2.550_164_039_861_867_7,
        -0.599_264_528_825_224,
        0.082_145_878_816_310_43,
        -0.007_370_364_326_530_415_5,
        0.000_465_987_015_804_337_8,
        -2.113_362_735_205_297e-5,
    ];
    r * polynomial(r.squared(), SERIES, amplitude)
}

/// `amplitude` sin(pi x), or minus that.
#[inline(always)]
pub(crate) fn unsigned_sin_pi<V: Lanes>(x: V, amplitude: f64) -> V {
    half_wave(x - x.nearest(), amplitude)
}

#[inline(always)]
pub fn sin_pi_squared<V: Lanes>(x: V) -> V {
    unsigned_sin_pi(x, 1.0).squared()
}

#[inline(always)]
pub fn sin_pi<V: Lanes>(x: V) -> V {
    let r = x - (x * 0.5).nearest() * 2.0;
    let mirrored = x.like(1.0).when(x.like(0.0).below(r), x.like(-1.0)) - r;
    half_wave(r.when(r.magnitude().below(x.like(0.5)), mirrored), 1.0)
}

/// cos(2 pi x).
#[inline(always)]
pub fn cos_turns<V: Lanes>(x: V) -> V {
    sin_pi_squared(x) * -2.0 + 1.0
}

/// 2^k for a whole k from -1022 to 1023.
#[inline(always)]
fn power_of_two<V: Lanes>(k: V) -> V {
    (k + (TWO_52 + 1023.0)).bits_left(52)
}

/// Rounds |x| < 2^51 by addition, which needs no library call on baseline x86-64.
#[inline(always)]
fn small_nearest<V: Lanes>(x: V) -> V {
    (x + 1.5 * TWO_52) - 1.5 * TWO_52
}

#[inline(always)]
pub fn exp<V: Lanes>(x: V) -> V {
    // (e^r - 1 - r) / r^2
    const SERIES: [f64; 11] = [
        0.5,
        0.166_666_666_666_666_7,
        0.041_666_666_666_666_67,
        0.008_333_333_333_326_136,
        0.001_388_888_888_888_375,
        0.000_198_412_698_748_158_34,
        2.480_158_732_554_432e-5,
        2.755_725_540_628_504_4e-6,
        2.755_727_364_745_108_7e-7,
        2.510_521_447_475_141_3e-8,
        2.091_468_516_141_806_7e-9,
    ];
    let (lowest, highest) = (x.like(-750.0), x.like(750.0));
    let x = lowest.when(x.below(lowest), highest.when(highest.below(x), x));
    let k = small_nearest(x * LOG2_E);
    let r = x - k * LN_2_HIGH - k * LN_2_LOW;
    let half = small_nearest(k * 0.5);
    let mantissa = r.squared() * polynomial(r, SERIES, 1.0) + r + 1.0;
    mantissa * power_of_two(half) * power_of_two(k - half)
}

/// The logarithm of a positive, finite, normal number.
#[inline(always)]
pub fn ln<V: Lanes>(x: V) -> V {
    // (2 atanh(s) / s - 2) / s^2
    const SERIES: [f64; 7] = [
        0.666_666_666_666_667,
        0.399_999_999_998_994_5,
        0.285_714_286_260_014_27,
        0.222_222_111_305_607_26,
        0.181_828_894_337_575_15,
        0.153_317_113_466_729_97,
        0.146_165_764_216_443_87,
    ];
    let exponent = x.bits_right(52).bits_or(TWO_52.to_bits()) - (TWO_52 + 1022.0);
    let mantissa = x.bits_and(u64::MAX >> 12).bits_or(0.5f64.to_bits());
    let small = mantissa.below(x.like(FRAC_1_SQRT_2));
    let mantissa = (mantissa * 2.0).when(small, mantissa);
    let k = (exponent - 1.0).when(small, exponent);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let tail = s * s.squared() * polynomial(s.squared(), SERIES, 1.0) + k * LN_2_LOW;
    k * LN_2_HIGH + (s * 2.0 + tail)
}

/// ln(1 + x) for x >= 0. The second term makes up for the rounding of 1 + x.
#[inline(always)]
pub(crate) fn ln_1p<V: Lanes>(x: V) -> V {
    let sum = x + 1.0;
    (ln(sum) - (sum - 1.0 - x) / sum).when(x.below(x.like(f64::INFINITY)), x)
}

/// The arctangent of x >= 0, from the nearest of 0, pi / 4 and pi / 2.
#[inline(always)]
pub(crate) fn arctan<V: Lanes>(x: V) -> V {
    // (atan(t) / t - 1) / t^2
    const SERIES: [f64; 10] = [
        -0.333_333_333_333_332_5,
        0.199_999_999_998_984_07,
        -0.142_857_142_660_966_2,
        0.111_111_096_365_343_61,
        -0.090_908_525_571_760_49,
        0.076_910_551_583_931_5,
        -0.066_496_136_952_916_69,
        0.057_363_321_659_076_43,
        -0.044_833_346_222_728_86,
        0.022_750_526_993_361_67,
    ];
    let (is_low, is_high) = (x.below(x.like(SQRT_2 - 1.0)), x.like(SQRT_2 + 1.0).below(x));
    let t = x.when(is_low, x.like(-1.0).when(is_high, x - 1.0))
        / x.like(1.0).when(is_low, x.when(is_high, x + 1.0));
    let base = x.like(0.0).when(is_low, x.like(FRAC_PI_2).when(is_high, x.like(FRAC_PI_4)));
    base + (t * t.squared() * polynomial(t.squared(), SERIES, 1.0) + t)
}
