//! The first batch: the user's start points, and a few uniform ones from which to descend at once.

use super::schedule::VAGUE;
use super::situation::Situation;
use crate::archive::Opening;
use crate::numeric::matrix::{Matrix, add_multiple, zero_row};
use crate::problem::{Candidate, Coordinates, Domain, Goal};
use crate::solvers::magnitudes::Magnitudes;
use crate::solvers::points::Points;
use crate::solvers::{Solver, Task};

/// The sample has so many points for each variable, within these limits. Tuned on BBOB.
const SAMPLE: usize = 2;
const LEAST_SAMPLE: usize = 8;
const MOST_SAMPLE: usize = 40;
/// With fewer evaluations a variable, none are spent on finding magnitudes.
const LEAST_FOR_MAGNITUDES: f64 = 40.0;
/// Nor with more variables than this, since a batch has two points for each.
const MOST_FOR_MAGNITUDES: usize = 500;

/// The task, and the coordinates in which each of its points was drawn.
pub fn task(
    given: &Matrix,
    wants_sample: bool,
    situation: &mut Situation<'_>,
) -> (Task, Vec<Option<Coordinates>>) {
    let (region, dim) = (situation.region(), situation.space.free_dim());
    let (decades, magnitudes) = (Coordinates::LogCube(u64::MAX), Coordinates::Magnitudes(u64::MAX));
    let mut kinds = vec![Coordinates::Cube];
    if region.straddles_widely() {
        kinds.push(magnitudes);
    } else if decades.bend(&region) {
        kinds.push(decades);
    }
    let usual = (SAMPLE * dim).clamp(LEAST_SAMPLE, MOST_SAMPLE) * kinds.len();
    let wanted = situation.options.population.map_or(usual, |size| size as usize);
    let wanted = situation.budget.usable(wanted, dim);
    let len =
        given.len().max(if wants_sample { wanted } else { 1 }).next_multiple_of(situation.width);

    let domains: Vec<Domain> = kinds.iter().map(|&kind| Domain::new(&region, kind)).collect();
    let (mut points, mut drawn_in) = (given.clone(), vec![None; given.len()]);
    let (mut random, mut draw) = (situation.streams.next(), zero_row(dim));
    for domain in domains.iter().cycle().take(len - given.len()) {
        domain.sample(&mut random, &mut draw);
        points.push(&domain.decoded_point(&region, &draw));
        drawn_in.push(Some(domain.coordinates));
    }
    (situation.evaluate(points.rows().iter()), drawn_in)
}

/// The mean of the better uniform points. In a bowl, rugged or not, it is better than any of them.
pub fn recombine(situation: &mut Situation<'_>) -> Option<(Task, Vec<Option<Coordinates>>)> {
    let (opening, region) = (&situation.archive.opening, situation.region());
    let coordinates = opening
        .first()?
        .drawn_in
        .filter(|_| situation.width == 1 && situation.archive.guess.is_none())?;
    let domain = Domain::new(&region, coordinates);
    let alike: Vec<_> = opening.iter().filter(|it| it.drawn_in == Some(coordinates)).collect();
    let (mut mean, count) = (zero_row(domain.dim), alike.len() / 2);
    for opening in &alike[..count] {
        add_multiple(
            &mut mean,
            1.0 / count as f64,
            &domain.encoded(&region, &opening.candidate).point,
        );
    }
    let mean = domain.decoded_point(&region, &mean);
    (count > 1).then(|| (situation.evaluate([&mean[..]]), vec![Some(coordinates)]))
}

/// The axes that hold zero, and of which neither the bounds nor the guess show the magnitude. None
/// if the search is not to look for it.
pub fn vague_axes(situation: &Situation<'_>) -> Vec<usize> {
    let Situation { space, options, outputs, archive, .. } = situation;
    let may_look = (options.is_portfolio() && options.restarts())
        && (outputs.goal == Goal::Scalar && !outputs.is_constrained() && archive.noise.is_none())
        && situation.left_per_variable() >= LEAST_FOR_MAGNITUDES
        && space.dim() <= MOST_FOR_MAGNITUDES;
    let is_vague = |&axis: &usize| {
        let (j, variable) = (space.free[axis], &space.variables[space.free[axis]]);
        (may_look && variable.width() > VAGUE)
            && (variable.lower..=variable.upper).contains(&0.0)
            && archive.guess.as_ref().is_none_or(|guess| guess[j] == 0.0)
    };
    (0..space.free_dim()).filter(is_vague).collect()
}

/// A task that looks for their magnitudes, from the user's guess or else the best point.
pub fn magnitudes(situation: &mut Situation<'_>) -> Option<Task> {
    let (space, axes) = (situation.space, Some(vague_axes(situation)).filter(|it| !it.is_empty())?);
    let (domain, archive) = (Domain::new(space, Coordinates::Natural), &situation.archive);
    let mut point = zero_row(domain.dim);
    domain.encode(space, archive.guess.as_ref().unwrap_or(&archive.best.x), &mut point);
    let solver = Magnitudes::new(&domain, &point, &axes, space.first_unbounded().is_none());
    Some(situation.task(solver, domain, situation.rest()))
}

/// Takes the magnitudes that such a task has found. Its point counts as one more of the user's, if
/// it beats the whole opening.
pub fn adopt(task: &Task, solver: &Magnitudes, situation: &mut Situation<'_>) {
    let Situation { space, outputs, archive, .. } = situation;
    let Some(candidate) = task.best(space) else { return };
    archive.guess = Some(task.domain.decoded_point(space, &solver.guess()));
    let score = |candidate: &Candidate| outputs.score(&candidate.values);
    if archive.opening.iter().all(|it| score(&candidate) < score(&it.candidate)) {
        archive.opening.insert(0, Opening { candidate, drawn_in: None });
    }
}

/// Puts the evaluated points in the archive, best first.
pub fn note(
    task: &Task,
    points: &Points,
    drawn_in: Vec<Option<Coordinates>>,
    situation: &mut Situation<'_>,
) {
    debug_assert_eq!(points.batch().len(), drawn_in.len());
    let Situation { space, outputs, archive, .. } = situation;
    let opening = drawn_in.into_iter().enumerate().map(|(place, drawn_in)| Opening {
        candidate: task.domain.decoded(space, &points.candidate(place)),
        drawn_in,
    });
    archive.opening.extend(opening);
    let score = |opening: &Opening| outputs.score(&opening.candidate.values);
    archive.opening.sort_by(|a, b| score(a).partial_cmp(&score(b)).expect("no score is NaN"));
    let guess = archive.opening.iter().find(|opening| opening.is_given());
    archive.guess = guess.map(|guess| guess.candidate.point.clone());
}
