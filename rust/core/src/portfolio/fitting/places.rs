//! Where a fit begins its descents, and in which coordinates. The numbers were tuned on curve fits
//! and calibrations.

use std::borrow::Cow;

use crate::numeric::matrix::Matrix;
use crate::numeric::random::Random;
use crate::portfolio::Situation;
use crate::portfolio::schedule::FAR;
use crate::problem::{Coordinates, Domain, Space};

/// Positive bounds with this ratio are nearly always searched in their logarithm.
const DECADES: f64 = 1e3;
/// Where the bounds say little, the chance of keeping near the best point, and how many times its
/// own scale a variable is searched there.
const NEAR_CHANCE: f64 = 0.35;
const NEAR: f64 = 2.0;

/// A range this wide says as little as none. The chances of drawing by magnitude: in such a range,
/// and in one that is only very wide, once so many starts have ended.
const VAGUE: f64 = 1e12;
const BY_MAGNITUDE: (f64, f64, u64) = (0.6, 0.1, 4);
/// A turn in which the logarithms are drawn at random.
pub const MIXED: u32 = 3;
/// The chance that each idle variable is drawn anew.
const REDRAWN: f64 = 0.8;

/// The variables to take in their logarithm, in a start's turn: all twice, none, then some.
pub fn logarithms(turn: u32, situation: &mut Situation<'_>) -> u64 {
    let mut bits = match turn % 4 {
        0 | 1 => u64::MAX,
        2 => 0,
        _ => situation.streams.bits(),
    };
    for (axis, variable) in situation.space.free_variables().enumerate() {
        if variable.lower > 0.0 && variable.upper > DECADES * variable.lower && turn % 8 != 6 {
            bits |= 1 << (axis % 64);
        }
    }
    // An integer needs cells of one length, to be probed by them.
    let axes = situation.space.free_variables().enumerate();
    axes.filter(|(_, it)| it.integer).fold(bits, |bits, (axis, _)| bits & !(1 << (axis % 64)))
}

/// The whole space, with a variable whose bounds say little at the scale that `point` shows.
pub fn around(point: &[f64], logarithms: u64, situation: &Situation<'_>) -> Domain {
    let (space, mut units) = (situation.space, situation.scales(Some(point)).widths);
    for (axis, &j) in space.free.iter().enumerate() {
        let (variable, is_chosen) = (space.variables[j], logarithms >> (axis % 64) & 1 == 1);
        // A logarithm between two positive bounds already follows the variable's magnitude.
        if is_chosen && variable.lower > 0.0 && !variable.is_unbounded && !units.is_empty() {
            units[j] = None;
        }
    }
    Domain::with_units(space, Coordinates::LogCube(logarithms), &units)
}

/// A finite box from which to draw points, which holds `point`; and whether it is the user's own.
pub fn arena(
    point: Option<&[f64]>,
    logarithms: u64,
    random: &mut Random,
    situation: &Situation<'_>,
) -> (Domain, bool) {
    let (space, scales) = (situation.space, situation.scales(point));
    let window = match random.uniform() < NEAR_CHANCE {
        true => scales.window(space, NEAR),
        false => scales.bounded(space, FAR[usize::from(random.uniform() < 0.5)]),
    };
    let is_whole = matches!(window, Cow::Borrowed(_));
    let is_late = situation.archive.minima.starts >= BY_MAGNITUDE.2;
    let chance = if space.free_variables().any(|it| it.width() > VAGUE) {
        BY_MAGNITUDE.0
    } else if is_late && window.free_variables().any(|it| it.is_very_wide()) {
        BY_MAGNITUDE.1
    } else {
        0.0
    };
    if random.uniform() < chance {
        (Domain::new(&window, Coordinates::Magnitudes(logarithms)), false)
    } else {
        (Domain::new(&window, Coordinates::LogCube(logarithms)), is_whole)
    }
}

pub fn uniform(domain: &Domain, count: usize, random: &mut Random) -> Matrix {
    let mut points = Matrix::zeros(count, domain.dim);
    for row in 0..count {
        domain.sample(random, &mut points[row]);
        domain.snap(&mut points[row]);
    }
    points
}

/// One uniform point of `domain`, as the user's.
pub fn drawn(domain: &Domain, space: &Space, random: &mut Random) -> Vec<f64> {
    domain.decoded_point(space, &uniform(domain, 1, random)[0])
}

/// `point` with most of its `idle` variables taken from `other`. A term that has vanished, such as
/// a peak between two samples, has no slope that could bring it back.
pub fn revived(point: &[f64], idle: &[usize], other: &[f64], random: &mut Random) -> Vec<f64> {
    let (mut point, surely) =
        (point.to_vec(), idle[(random.uniform() * idle.len() as f64) as usize]);
    idle.iter()
        .filter(|&&j| j == surely || random.uniform() < REDRAWN)
        .for_each(|&j| point[j] = other[j]);
    point
}
