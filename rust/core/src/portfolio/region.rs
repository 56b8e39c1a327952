//! Where to look when a bound is absent, or so wide that it says nothing: near the points that are
//! known, at the scale of their own magnitudes.

use std::borrow::Cow;

use crate::numeric::order::quantile;
use crate::problem::{Space, Variable};

/// A range is loose if it is this many times the magnitude of the known points.
const LOOSE: f64 = 1e3;
/// A magnitude within this factor below the typical one is taken to be small by chance.
const BY_CHANCE: f64 = 30.0;
/// The width of a window, in magnitudes: enough to take in the other sign.
const WINDOW: f64 = 3.0;

pub struct Region {
    /// For each loose variable, the width at which to search it. Empty if none is loose.
    pub widths: Vec<Option<f64>>,
    centre: Vec<f64>,
}

impl Region {
    /// The region round `point`, or round the user's `guess` if there is no other.
    pub fn new(space: &Space, guess: Option<&[f64]>, point: Option<&[f64]>) -> Self {
        let mut region = Self { widths: Vec::new(), centre: Vec::new() };
        // Without a guess, a point near zero in an ordinary box says nothing of the scale.
        let may_be_loose = guess.is_some() || space.free_variables().any(|it| it.is_very_wide());
        let Some(centre) = point.or(guess).filter(|_| may_be_loose) else { return region };
        let magnitude = |(j, variable): (usize, &Variable)| {
            let mut size = centre[j].abs().max(guess.map_or(0.0, |guess| guess[j].abs()));
            if variable.integer || (guess.is_none() && variable.is_very_wide()) {
                size = size.max(1.0);
            }
            let has_scale = variable.is_very_wide() || (guess.is_some() && size.is_normal());
            let is_loose = variable.is_unbounded || variable.width() > LOOSE * size;
            (has_scale && is_loose).then_some(size)
        };
        let magnitudes: Vec<Option<f64>> =
            space.variables.iter().enumerate().map(magnitude).collect();
        let mut known: Vec<f64> =
            magnitudes.iter().flatten().copied().filter(|it| it.is_normal()).collect();
        let typical = quantile(&mut known, 0.5).unwrap_or(1.0);
        let width = |size: f64| match size {
            size if !size.is_normal() => WINDOW * typical,
            size if size * BY_CHANCE >= typical => WINDOW * size.max(typical),
            size => WINDOW * size,
        };
        if magnitudes.iter().any(Option::is_some) {
            let widths = magnitudes.iter().zip(&space.variables);
            region.widths =
                widths.map(|(size, it)| size.map(|size| width(size).min(it.width()))).collect();
            region.centre = centre.to_vec();
        }
        region
    }

    pub fn is_loose(&self) -> bool {
        !self.widths.is_empty()
    }

    /// The part of the space within `factor` widths.
    pub fn window<'a>(&self, space: &'a Space, factor: f64) -> Cow<'a, Space> {
        self.narrow(space, factor, false)
    }

    /// The whole space, but only `factor` widths of a variable that has no bound.
    pub fn bounded<'a>(&self, space: &'a Space, factor: f64) -> Cow<'a, Space> {
        self.narrow(space, factor, true)
    }

    fn narrow<'a>(&self, space: &'a Space, factor: f64, only_unbounded: bool) -> Cow<'a, Space> {
        // A guess may be far too small, so a wide window takes in sizes near 1.
        let (mut window, least) = (Cow::Borrowed(space), if factor > 1.0 { factor } else { 0.0 });
        for (j, width) in self.widths.iter().enumerate() {
            let variable = space.variables[j];
            if let Some(width) = width.filter(|_| variable.is_unbounded || !only_unbounded) {
                window.to_mut().variables[j] =
                    variable.narrowed(self.centre[j], 0.5 * (factor * width).max(least));
            }
        }
        window
    }

    /// Whether any scale here differs from `other`'s by more than `factor`.
    pub fn differs(&self, other: &[Option<f64>], factor: f64) -> bool {
        self.widths.iter().enumerate().any(|(j, width)| {
            match (*width, other.get(j).copied().flatten()) {
                (Some(new), Some(old)) => new.max(old) > factor * new.min(old),
                (new, _) => new.is_some(),
            }
        })
    }
}
