//! Which solvers the portfolio runs, which only the driver can see.

use super::*;
use crate::solvers::AnySolver;

/// Whether a search of a rugged function in coupled variables comes to CMA-ES.
fn runs_cmaes(options: &Options, integrality: Option<&[bool]>, senses: Vec<Sense>) -> bool {
    let limits = Limits { max_evals: Some(8000), ..Limits::default() };
    let (lower, upper) = (&[-5.0; 4], &[5.0; 4]);
    let request = Request { lower, upper, integrality, starts: None, seed: 1, limits, options };
    let mut search = Search::new(request).expect("the request is valid");
    search.declare(senses).expect("nothing has been told");
    let (width, mut has_run) = (search.width(), false);
    while let Some((places, Asked { points, values, .. })) = search.ask() {
        for (x, row) in points.iter().zip(values.chunks_exact_mut(width)) {
            let sum: f64 = x.iter().sum();
            row.fill(sum - 100.0);
            row[0] = sum * sum + crate::math::cos_turns(x[0] * x[1] + x[2] * x[3]);
        }
        search.tell(places);
        has_run |= search
            .batch
            .task
            .as_ref()
            .is_some_and(|task| matches!(task.solver, AnySolver::Cmaes(_)));
    }
    has_run
}

#[test]
fn cmaes_stays_with_a_constraint_an_integer_or_a_population() {
    let plain = Options::default();
    assert!(runs_cmaes(&plain, None, vec![Sense::Inequality]));
    assert!(runs_cmaes(&plain, Some(&[true, false, false, false]), Vec::new()));
    assert!(runs_cmaes(&Options { population: Some(20), ..plain.clone() }, None, Vec::new()));
    assert!(!runs_cmaes(&Options { refine: Some(false), ..plain }, None, Vec::new()));
}
