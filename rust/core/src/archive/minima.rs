//! The distinct local minima, and how far the starts of a search agree.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::numeric::simd::Lanes;
use crate::problem::{Candidate, Space};

/// The worst are dropped beyond this many minima, or this many coordinates in all.
const MAX_MINIMA: usize = 100;
const MAX_COORDINATES: usize = 1 << 20;
/// Two points are the same minimum if each variable differs by less than this share of its size.
const SAME_PLACE: f64 = 1e-3;
/// A variable's size is at least this share of its range, since zero has no size.
const LEAST_SIZE: f64 = 1e-3;

/// Costs are level within this share, or within so many standard deviations of noise.
const LEVEL: f64 = 1e-12;
const WITHIN_NOISE: f64 = 10.0;

/// Where a start ended, in the user's coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub candidate: Candidate,
    /// Whether it is feasible, and its local search did not give up on the way.
    pub is_minimum: bool,
    /// Another start in its basin agrees with it if their costs differ by no more than this.
    pub tolerance: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Minimum<'a> {
    pub x: Cow<'a, [f64]>,
    pub cost: f64,
    /// How many starts reached it.
    pub count: u64,
}

impl Minimum<'_> {
    pub fn into_owned(self) -> Minimum<'static> {
        Minimum { x: self.x.into_owned().into(), cost: self.cost, count: self.count }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Minima {
    /// Best first.
    pub list: Vec<Minimum<'static>>,
    /// The starts that have ended, at a minimum or not.
    pub starts: u64,
}

impl Minima {
    /// The minimum nearest to `x`, and whether they are surely the same. `region` is finite.
    pub fn nearest(&self, x: &[f64], region: &Space) -> Option<(usize, bool)> {
        let mut nearest = (0, f64::INFINITY);
        for (index, minimum) in self.list.iter().enumerate() {
            // The distance is the largest of these ratios. Most minima are ruled out by the first.
            let ratios = region.free.iter().map(|&j| {
                let (a, b, width) = (x[j], minimum.x[j], region.variables[j].width());
                ((a - b).abs(), (a.abs().at_least(b.abs()) + LEAST_SIZE * width).at_most(width))
            });
            if ratios.clone().all(|(apart, size)| apart <= nearest.1 * size) {
                let distance = ratios.map(|(apart, size)| apart / size).fold(0.0, f64::max);
                nearest = if distance < nearest.1 { (index, distance) } else { nearest };
            }
        }
        (!self.list.is_empty()).then_some((nearest.0, nearest.1 <= SAME_PLACE))
    }

    pub fn rank(&self, cost: f64) -> usize {
        self.list.partition_point(|other| other.cost <= cost)
    }

    /// Adds a minimum, or one more start to that with the index `same_as`.
    pub fn add(&mut self, x: &[f64], cost: f64, same_as: Option<usize>) {
        let mut minimum = Minimum { x: x.to_vec().into(), cost, count: 1 };
        if let Some(known) = same_as.map(|index| self.list.remove(index)) {
            let count = known.count + 1;
            minimum = Minimum { count, ..if known.cost <= cost { known } else { minimum } };
        }
        self.list.insert(self.rank(minimum.cost), minimum);
        self.list.truncate(MAX_MINIMA.min(MAX_COORDINATES / x.len()));
    }

    /// The list for a result, which begins with the best point even if no start has ended there.
    /// Under `noise`, the starts that ended within it of the best value cannot be told from it.
    pub fn led_by(&self, x: &[f64], cost: f64, noise: f64, region: &Space) -> Vec<Minimum<'_>> {
        let mut list: Vec<_> =
            self.list.iter().map(|it| Minimum { x: Cow::Borrowed(&it.x[..]), ..*it }).collect();
        let is_level = |index: usize| (list[index].cost - cost).abs() <= LEVEL * cost.abs();
        let same = self.nearest(x, region).filter(|&(index, is_same)| is_same || is_level(index));
        let mut count = same.map_or(0, |(index, _)| list.remove(index).count);
        if noise > 0.0 {
            let hidden = list.extract_if(.., |other| other.cost < cost + WITHIN_NOISE * noise);
            count += hidden.map(|other| other.count).sum::<u64>();
            // One start alone may have been stopped by the noise.
            list.retain(|other| other.count > 1);
        }
        list.retain(|other| other.cost >= cost);
        list.insert(0, Minimum { x: x.to_vec().into(), cost, count: count.max(1) });
        list
    }
}
