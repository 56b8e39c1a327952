//! The textbook functions. To add one, write an entry here; Python picks it up by name.

use std::f64::consts::{FRAC_1_PI, LN_10, TAU};

use crate::numeric::math::{cos_turns, exp, ln, sin_pi, sin_pi_squared, unsigned_sin_pi};
use crate::numeric::matrix::Rows;
use crate::numeric::simd::{Lanes, fold_lanes, sum_lanes, vectorised};

pub struct Definition {
    pub name: &'static str,
    /// What makes it hard, and its formula.
    pub summary: &'static str,
    pub bounds: (f64, f64),
    /// Every coordinate of the best point.
    pub solution: f64,
    /// The least value, divided by the number of variables.
    pub optimum_per_variable: f64,
    pub least_dim: usize,
    /// Whether it goes lower outside its box, where a moved instance must not follow it.
    pub(super) confined: bool,
    /// A constant for each coordinate, from its number i (counted from 0) and i / (d - 1).
    pub(super) weight: Option<fn(f64, f64) -> f64>,
    pub(super) kernel: fn(Rows<'_>, &[f64], &mut [f64]),
}

/// Compiles a formula of one point `x` and the weights `w` into a loop over a batch.
macro_rules! kernel {
    (|$simd:ident, $x:ident, $w:pat_param| $formula:expr) => {
        |points, weights, values| {
            vectorised!($simd => {
                // As locals these stay in registers; captured, they are read again for each row.
                let (mut rest, $w, values) = (points, weights, &mut *values);
                for value in values {
                    let $x = rest.pop_front();
                    *value = $formula;
                }
            })
        }
    };
}

macro_rules! squares {
    ($simd:ident, $x:expr) => {{
        let x = $x;
        sum_lanes!($simd, x.len(), |at| at.load(x).squared())
    }};
}

/// The sum of 1 - cos(2 pi (x - centre)), halved.
macro_rules! ripples {
    ($simd:ident, $x:ident, $centre:expr) => {
        sum_lanes!($simd, $x.len(), |at| sin_pi_squared(at.load($x) - $centre))
    };
}

const SPHERE: Definition = Definition {
    name: "sphere",
    summary: "Smooth and separable: sum(x**2).",
    bounds: (-5.12, 5.12),
    solution: 0.0,
    optimum_per_variable: 0.0,
    least_dim: 1,
    confined: false,
    weight: None,
    kernel: kernel!(|simd, x, _| squares!(simd, x)),
};

pub static CATALOGUE: &[Definition] = &[
    SPHERE,
    Definition {
        name: "rosenbrock",
        summary: "A curved valley: sum(100 (x[i+1] - x[i]**2)**2 + (1 - x[i])**2).",
        bounds: (-5.0, 10.0),
        solution: 1.0,
        least_dim: 2,
        kernel: kernel!(|simd, x, _| {
            let (this, next) = (&x[..x.len() - 1], &x[1..]);
            sum_lanes!(simd, this.len(), |at| {
                let x = at.load(this);
                x.fused(x, -at.load(next)).squared().fused(x.like(100.0), (x - 1.0).squared())
            })
        }),
        ..SPHERE
    },
    Definition {
        name: "rastrigin",
        summary: "A lattice of local minima: sum(x**2 + 10 - 10 cos(2 pi x)).",
        kernel: kernel!(|simd, x, _| sum_lanes!(simd, x.len(), |at| {
            let (x, wave) = (at.load(x), unsigned_sin_pi(at.load(x), 20f64.sqrt()));
            wave.fused(wave, x.squared())
        })),
        ..SPHERE
    },
    Definition {
        name: "ackley",
        summary: "A narrow funnel in a rippled plain: 20 + e - 20 exp(-0.2 sqrt(mean(x**2))) - exp(mean(cos(2 pi x))).",
        bounds: (-32.768, 32.768),
        kernel: kernel!(|simd, x, _| {
            let dim = x.len() as f64;
            let funnel = 1.0 - exp(-0.2 * (squares!(simd, x) / dim).sqrt());
            20.0 * funnel + std::f64::consts::E * (1.0 - exp(-2.0 * ripples!(simd, x, 0.0) / dim))
        }),
        ..SPHERE
    },
    Definition {
        name: "griewank",
        summary: "Fine ripples on a bowl: 1 + sum(x**2) / 4000 - prod(cos(x[i] / sqrt(i + 1))).",
        bounds: (-600.0, 600.0),
        weight: Some(|i, _| 1.0 / (TAU * (i + 1.0).sqrt())),
        kernel: kernel!(|simd, x, w| {
            let product = fold_lanes!(simd, x.len(), 1.0, std::ops::Mul::mul, |at| {
                cos_turns(at.load(x) * at.load(w))
            });
            squares!(simd, x) / 4000.0 + (1.0 - product)
        }),
        ..SPHERE
    },
    Definition {
        name: "schwefel",
        summary: "Deceptive, the second best minimum far from the best: sum(418.98... - x sin(sqrt(abs(x)))).",
        bounds: (-500.0, 500.0),
        solution: 420.968_746_359_982_05,
        confined: true,
        kernel: kernel!(|simd, x, _| sum_lanes!(simd, x.len(), |at| {
            let x = at.load(x);
            -x * sin_pi(x.magnitude().root() * FRAC_1_PI) + 418.982_887_272_433_7
        })),
        ..SPHERE
    },
    Definition {
        name: "levy",
        summary: "Uneven local minima. With w = (x + 3) / 4: sin(pi w[0])**2 + sum((w[i] - 1)**2 (1 + 10 sin(pi w[i] + 1)**2) for i < d - 1) + (w[-1] - 1)**2 (1 + sin(2 pi w[-1])**2).",
        bounds: (-10.0, 10.0),
        solution: 1.0,
        kernel: kernel!(|simd, x, _| {
            let (first, last) = ((x[0] - 1.0) * 0.25, (x[x.len() - 1] - 1.0) * 0.25);
            let middle = sum_lanes!(simd, x.len() - 1, |at| {
                let v = (at.load(x) - 1.0) * 0.25;
                v.squared() * (sin_pi_squared(v + FRAC_1_PI) * 10.0 + 1.0)
            });
            sin_pi_squared(first) + middle + last.squared() * (1.0 + sin_pi_squared(2.0 * last))
        }),
        ..SPHERE
    },
    Definition {
        name: "zakharov",
        summary: "A thin tilted plate. With s = sum((i + 1) x[i] / 2): sum(x**2) + s**2 + s**4.",
        bounds: (-5.0, 10.0),
        weight: Some(|i, _| 0.5 * (i + 1.0)),
        kernel: kernel!(|simd, x, w| {
            let tilt = sum_lanes!(simd, x.len(), |at| at.load(x) * at.load(w)).squared();
            squares!(simd, x) + tilt + tilt.squared()
        }),
        ..SPHERE
    },
    Definition {
        name: "styblinski_tang",
        summary: "Two wells along each axis: sum(x**4 - 16 x**2 + 5 x) / 2.",
        bounds: (-5.0, 5.0),
        solution: -2.903_534_027_771_177,
        optimum_per_variable: -39.166_165_703_771_41,
        kernel: kernel!(|simd, x, _| 0.5
            * sum_lanes!(simd, x.len(), |at| {
                let x = at.load(x);
                x * (x * (x.squared() - 16.0) + 5.0)
            })),
        ..SPHERE
    },
    Definition {
        name: "ellipsoid",
        summary: "Ill-conditioned: sum(10**(6 i / (d - 1)) x[i]**2).",
        bounds: (-5.0, 5.0),
        weight: Some(|_, share| exp(6.0 * LN_10 * share)),
        kernel: kernel!(
            |simd, x, w| sum_lanes!(simd, x.len(), |at| at.load(x).squared() * at.load(w))
        ),
        ..SPHERE
    },
    Definition {
        name: "bent_cigar",
        summary: "One long, narrow valley: x[0]**2 + 1e6 sum(x[1:]**2).",
        bounds: (-5.0, 5.0),
        kernel: kernel!(|simd, x, _| x[0].squared() + 1e6 * squares!(simd, &x[1..])),
        ..SPHERE
    },
    Definition {
        name: "discus",
        summary: "One very steep direction: 1e6 x[0]**2 + sum(x[1:]**2).",
        bounds: (-5.0, 5.0),
        kernel: kernel!(|simd, x, _| 1e6 * x[0].squared() + squares!(simd, &x[1..])),
        ..SPHERE
    },
    Definition {
        name: "different_powers",
        summary: "Ever worse conditioned near the optimum: sum(abs(x[i])**(2 + 4 i / (d - 1))).",
        bounds: (-5.0, 5.0),
        weight: Some(|_, share| 4.0 * share),
        kernel: kernel!(|simd, x, w| sum_lanes!(simd, x.len(), |at| {
            let x = at.load(x);
            let size = x.magnitude().clipped(x.like(f64::MIN_POSITIVE), x.like(f64::MAX));
            x.squared() * exp(ln(size) * at.load(w))
        })),
        ..SPHERE
    },
    Definition {
        name: "sharp_ridge",
        summary: "A kink along a line: x[0]**2 + 100 sqrt(sum(x[1:]**2)).",
        bounds: (-5.0, 5.0),
        kernel: kernel!(|simd, x, _| x[0].squared() + 100.0 * squares!(simd, &x[1..]).sqrt()),
        ..SPHERE
    },
    Definition {
        name: "max_abs",
        summary: "Kinks, and only one variable matters at a time: max(abs(x)).",
        bounds: (-100.0, 100.0),
        kernel: kernel!(|simd, x, _| fold_lanes!(simd, x.len(), 0.0, larger, |at| at
            .load(x)
            .magnitude())),
        ..SPHERE
    },
    Definition {
        name: "step",
        summary: "Plateaus, with no slope anywhere: sum(round(x)**2).",
        bounds: (-100.0, 100.0),
        kernel: kernel!(|simd, x, _| sum_lanes!(simd, x.len(), |at| at
            .load(x)
            .nearest()
            .squared())),
        ..SPHERE
    },
    Definition {
        name: "alpine",
        summary: "Many kinked minima, all equally good: sum(abs(x sin(x) + 0.1 x)).",
        bounds: (-10.0, 10.0),
        kernel: kernel!(|simd, x, _| sum_lanes!(simd, x.len(), |at| {
            (at.load(x) * (sin_pi(at.load(x) * FRAC_1_PI) + 0.1)).magnitude()
        })),
        ..SPHERE
    },
    Definition {
        name: "salomon",
        summary: "Concentric ridges. With r = sqrt(sum(x**2)): 1 - cos(2 pi r) + 0.1 r.",
        bounds: (-100.0, 100.0),
        kernel: kernel!(|simd, x, _| {
            let radius = squares!(simd, x).sqrt();
            2.0 * sin_pi_squared(radius.at_most(f64::MAX)) + 0.1 * radius
        }),
        ..SPHERE
    },
    Definition {
        name: "lunacek",
        summary: "Deceptive, the wider of two rippled funnels being the worse. With s = 1 - 1 / (2 sqrt(d + 20) - 8.2) and m = -sqrt(5.25 / s): min(sum((x - 2.5)**2), d + s sum((x - m)**2)) + 10 sum(1 - cos(2 pi (x - 2.5))).",
        solution: 2.5,
        least_dim: 2,
        kernel: kernel!(|simd, x, _| {
            let dim = x.len() as f64;
            let breadth = 1.0 - 1.0 / (2.0 * (dim + 20.0).sqrt() - 8.2);
            let decoy = -(5.25 / breadth).sqrt();
            let near = sum_lanes!(simd, x.len(), |at| (at.load(x) - 2.5).squared());
            let far = sum_lanes!(simd, x.len(), |at| (at.load(x) - decoy).squared());
            near.at_most(dim + breadth * far) + 20.0 * ripples!(simd, x, 2.5)
        }),
        ..SPHERE
    },
];

/// The larger of two values, or NaN if either is.
#[inline(always)]
fn larger<V: Lanes>(a: V, b: V) -> V {
    b.when(a.below(b), a).when(b.equals(b), b)
}
