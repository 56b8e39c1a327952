//! A constraint `lower <= g(x) <= upper`, restated as the core takes it: `c <= 0` or `c == 0`.

use std::sync::OnceLock;

use essaim_core::Sense;
use pyo3::prelude::*;

use super::callee::{Callee, Kind, Scratch};
use super::linear::Linear;
use crate::value_error;

/// The lower and upper limit of a value, and whether it must be kept feasible.
pub type Limit = (f64, f64, bool);

/// `c = sign * (g[index] - limit)`.
pub struct Term {
    index: usize,
    limit: f64,
    sign: f64,
    pub sense: Sense,
}

impl Term {
    #[inline(always)]
    fn of(&self, g: f64) -> f64 {
        (g - self.limit) * self.sign
    }
}

/// One term for each equality or finite limit.
#[derive(Default)]
pub struct Terms {
    /// The number of values of g.
    count: usize,
    pub guards: Vec<Term>,
    pub others: Vec<Term>,
}

pub struct Constraint {
    name: String,
    callee: Py<Callee>,
    /// One for each value, or one for them all.
    limits: Vec<Limit>,
    /// Whether it is called before the objective, because it has a guard.
    pub goes_first: bool,
    /// Known once the function has shown how many values it has.
    terms: OnceLock<Terms>,
}

impl Constraint {
    pub fn new(name: String, callee: Py<Callee>, limits: Vec<Limit>) -> Self {
        let goes_first = limits.iter().any(|&(_, _, keep_feasible)| keep_feasible);
        Self { name, callee, limits, goes_first, terms: OnceLock::new() }
    }

    #[inline]
    pub fn callee(&self) -> &Callee {
        self.callee.get()
    }

    #[inline]
    pub fn terms(&self) -> Option<&Terms> {
        self.terms.get()
    }

    /// Notes how many values the function has at a point, which must never change.
    #[inline]
    pub fn expect(&self, values: usize, points: usize) -> PyResult<()> {
        match self.terms() {
            Some(terms) if terms.count * points == values => Ok(()),
            _ => self.learn(values / points),
        }
    }

    #[cold]
    fn learn(&self, count: usize) -> PyResult<()> {
        let (name, limits) = (&self.name, self.limits.len());
        if self.terms().is_none() && limits != 1 && limits != count {
            return Err(value_error(format!("{name} has {count} values but {limits} limits")));
        }
        let before = self.terms.get_or_init(|| self.terms_for(count)).count;
        if before != count {
            return Err(value_error(format!(
                "{name} returned {before} values at one point and {count} at another"
            )));
        }
        Ok(())
    }

    fn terms_for(&self, count: usize) -> Terms {
        let mut terms = Terms { count, ..Terms::default() };
        for (index, &(lower, upper, keep_feasible)) in
            self.limits.iter().cycle().take(count).enumerate()
        {
            if lower == upper {
                terms.others.push(Term { index, limit: upper, sign: 1.0, sense: Sense::Equality });
                continue;
            }
            let (sense, list) = if keep_feasible {
                (Sense::Guard, &mut terms.guards)
            } else {
                (Sense::Inequality, &mut terms.others)
            };
            let sides =
                [(lower, -1.0), (upper, 1.0)].into_iter().filter(|(limit, _)| limit.is_finite());
            list.extend(sides.map(|(limit, sign)| Term { index, limit, sign, sense }));
        }
        terms
    }

    /// Writes the guards or the other terms at the head of `row`, and returns the rest of it.
    /// `point` had this `place` in the function's last call.
    #[inline(always)]
    pub fn write<'a>(
        &self,
        guards: bool,
        scratch: &Scratch,
        place: usize,
        point: &[f64],
        row: &'a mut [f64],
    ) -> PyResult<&'a mut [f64]> {
        let all = self.terms().expect("the function has been called");
        let terms = if guards { &all.guards } else { &all.others };
        let (own, rest) = row.split_at_mut(terms.len());
        let values = &scratch.values[place * all.count..];
        for (c, term) in own.iter_mut().zip(terms) {
            *c = term.of(values[term.index]);
        }
        if let Kind::Linear(matrix) = &self.callee().0
            && own.iter().zip(terms).any(|(&c, term)| matrix.is_near(term.index, c))
        {
            add_margins(matrix, terms, values, point, own)?;
        }
        Ok(rest)
    }
}

#[inline(never)]
fn add_margins(
    matrix: &Linear,
    terms: &[Term],
    values: &[f64],
    point: &[f64],
    row: &mut [f64],
) -> PyResult<()> {
    let mut product = Vec::new();
    for (c, term) in row.iter_mut().zip(terms) {
        if term.sense != Sense::Equality && matrix.is_near(term.index, *c) {
            *c = matrix.with_margin(
                term.index,
                point,
                |g| term.of(g),
                values[term.index],
                &mut product,
            )?;
        }
    }
    Ok(())
}
