//! Whole searches, driven through ask and tell.

use std::alloc::System;

use essaim_core::options::{Method, Options, Updating, Variant};
use essaim_core::{Asked, Limits, Request, Search};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const METHODS: [Method; 3] = [Method::Pso, Method::Abc, Method::Sa];

fn start(lower: &[f64], upper: &[f64], options: &Options, max_evals: u64, seed: u64) -> Search {
    let limits = Limits { max_evals: Some(max_evals), ..Limits::default() };
    let (integrality, starts) = (None, None);
    let request = Request { lower, upper, integrality, starts, seed, limits, options };
    Search::new(request).expect("the request is valid")
}

/// Answers at most `most` points of the next batch. Returns whether there was one.
fn answer(search: &mut Search, most: usize, mut objective: impl FnMut(&[f64]) -> f64) -> bool {
    let Some((places, Asked { points, values, .. })) = search.ask() else { return false };
    let count = places.len().min(most);
    points.iter().zip(&mut values[..count]).for_each(|(point, value)| *value = objective(point));
    search.tell(places.start..places.start + count);
    true
}

fn searches_keep_their_promises() {
    let boxes = prop::collection::vec((-1e6..1e6f64, -9..9i32), 1..12);
    let cases = (boxes, 0..3usize, any::<bool>(), 1..3000u64, any::<u64>());
    let config = ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(ranges, method, classic, budget, seed)| {
        let widen = |&(low, decade): &(f64, i32)| {
            (low, low + essaim_core::math::exp(2.3 * f64::from(decade)))
        };
        let (lower, upper): (Vec<f64>, Vec<f64>) = ranges.iter().map(widen).unzip();
        let variant = classic.then_some(Variant::Classic);
        let options = Options { method: METHODS[method], variant, ..Options::default() };
        let objective = |x: &[f64]| {
            if x[0].to_bits().is_multiple_of(7) {
                f64::NAN
            } else {
                x.iter().map(|x| x.abs()).sum()
            }
        };

        let mut whole = start(&lower, &upper, &options, budget, seed);
        let (mut calls, mut least) = (0, f64::NAN);
        while answer(&mut whole, usize::MAX, |x| {
            assert!((0..x.len()).all(|j| (lower[j]..=upper[j]).contains(&x[j])));
            (calls, least) = (calls + 1, least.min(objective(x)));
            objective(x)
        }) {}
        let mut piecemeal = start(&lower, &upper, &options, budget, seed);
        while answer(&mut piecemeal, 3, objective) {}

        let outcome = whole.outcome();
        prop_assert_eq!((calls, outcome.nfev), (budget, budget));
        prop_assert!(outcome.values[0] == least || (least.is_nan() && !outcome.success));
        prop_assert_eq!(objective(&outcome.x).to_bits(), outcome.values[0].to_bits());
        prop_assert_eq!(piecemeal.outcome().x, outcome.x);
        Ok(())
    });
    outcome.expect("every search keeps them");
}

fn classic_engines_stop_allocating() {
    for (method, updating) in
        METHODS.into_iter().flat_map(|it| [(it, Updating::Deferred), (it, Updating::Immediate)])
    {
        let options = Options {
            method,
            updating: Some(updating),
            variant: Some(Variant::Classic),
            population: Some(37),
            ..Options::default()
        };
        let mut search = start(&[-1.0; 13], &[1.0; 13], &options, 100_000, 1);
        // The floor ends the improvements, and so the growth of the history.
        let objective = |x: &[f64]| x[0].max(0.0);
        while search.budget().nfev < 50_000 {
            answer(&mut search, usize::MAX, objective);
        }
        let region = Region::new(ALLOCATOR);
        while answer(&mut search, usize::MAX, objective) {}
        let change = region.change();
        assert_eq!(change.allocations + change.reallocations, 0, "{method:?}, {updating:?}");
    }
}

/// One test, since the count of allocations would take in those of another thread.
#[test]
fn whole_searches() {
    searches_keep_their_promises();
    classic_engines_stop_allocating();
}
