//! The numerical parts, each against its definition.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::failures::{highest_good, separate};
use super::learning::Evidence;
use super::metric::Metric;
use super::powers::Powers;
use super::process::{Kernel, Process};
use super::run::Run;
use super::trust_region::{Plane, solve};
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, add_multiple, dot, norm, scale, zero_row};
use crate::numeric::random::Random;
use crate::problem::{Coordinates, Domain, Outputs, Space};

const KERNEL: Kernel = Kernel { linear: 0.5, bowl: 0.2, matern: 1.0, noise: 1e-2, length: 0.8 };
const H: f64 = 1e-5;

fn normals(random: &mut Random, len: usize, dim: usize) -> Matrix {
    let mut rows = Matrix::zeros(len, dim);
    (0..len).for_each(|i| random.normals(dim, &mut rows[i]));
    rows
}

fn covariance(kernel: Kernel, a: &[f64], b: &[f64]) -> f64 {
    let r = (5.0 * (dot(a, a) + dot(b, b) - 2.0 * dot(a, b))).abs().sqrt() / kernel.length;
    let trend = 1.0 + kernel.linear * dot(a, b) + kernel.bowl * dot(a, a) * dot(b, b);
    trend + kernel.matern * (1.0 + r + r * r / 3.0) * exp(-r)
}

fn covariances(kernel: Kernel, points: &Matrix) -> DMatrix<f64> {
    let entry =
        |i, j| covariance(kernel, &points[i], &points[j]) + if i == j { kernel.noise } else { 0.0 };
    DMatrix::from_fn(points.len(), points.len(), entry)
}

fn log_likelihood(kernel: Kernel, points: &Matrix, values: &[f64]) -> f64 {
    let factor = covariances(kernel, points).cholesky().unwrap();
    let values = DVector::from_column_slice(&values[..points.len()]);
    -values.dot(&factor.solve(&values)) / 2.0 - factor.l().diagonal().map(ln).sum()
}

/// A process on random points, random values there, and their weights.
fn fitted(
    kernel: Kernel,
    len: usize,
    dim: usize,
    random: &mut Random,
) -> (Process, Vec<f64>, Vec<f64>) {
    let process = Process::new(None, kernel, normals(random, len, dim), 1);
    let mut values = vec![0.0; process.room()];
    random.normals(len, &mut values);
    let weights = process.weights(&process.whiten(&values, len), len);
    (process, values, weights)
}

fn slope(f: impl Fn(f64) -> f64) -> f64 {
    (f(H) - f(-H)) / (2.0 * H)
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-4 * (1.0 + b.abs())
}

fn cube(lower: &[f64], upper: &[f64]) -> Domain {
    Domain::new(&Space::new(lower, upper, None).unwrap(), Coordinates::Cube)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
    })]

    #[test]
    fn weights_solve_the_system_of_any_leading_points(
        seed: u64, len in 1..45usize, more in 0..12usize, dim in 1..10usize,
    ) {
        let (process, values, _) = fitted(KERNEL, len + more, dim, &mut Random::new(seed));
        let weights = process.weights(&process.whiten(&values, len), len);
        let all = covariances(KERNEL, &process.points);
        let back = all.view((0, 0), (len, len)) * DVector::from_column_slice(&weights[..len]);
        prop_assert!(back.iter().zip(&values).all(|(a, b)| is_close(*a, *b)));
    }

    #[test]
    fn memory_that_is_used_again_changes_no_bit(seed: u64, len in 17..=24usize) {
        let random = &mut Random::new(seed);
        let (points, old) = (normals(random, len, 3), fitted(KERNEL, 23, 3, random).0);
        let [fresh, reused] = [None, Some(old)].map(|old| {
            let process = Process::new(old, KERNEL, points.clone(), 0);
            let weights = process.weights(&process.whiten(&process.norms, len), len);
            Evidence::new(&process, &weights, len, false).by_metric.flat().to_vec()
        });
        prop_assert_eq!(fresh, reused);
    }

    #[test]
    fn derivatives_by_the_place_match_differences(seed: u64, len in 2..30usize, dim in 1..7usize) {
        let random = &mut Random::new(seed);
        let (process, _, weights) = fitted(KERNEL, len, dim, random);
        let (z, way) = (normals(random, 1, dim), normals(random, 1, dim));
        let at = |step: f64| {
            let mut z = z[0].to_vec();
            add_multiple(&mut z, step, &way[0]);
            process.probe(z)
        };
        let along = |step| dot(&process.gradient(&at(step), &weights), &way[0]);
        prop_assert!(is_close(along(0.0), slope(|step| dot(&weights, &at(step).covariances))));
        let of_variance = dot(&process.variance_gradient(&at(0.0)), &way[0]);
        prop_assert!(is_close(of_variance, slope(|step| process.variance(&at(step)))));
        let mut bent = zero_row(dim);
        process.hessian(&at(0.0), &weights).combine(&way[0], &mut bent);
        prop_assert!(is_close(dot(&bent, &way[0]), slope(along)));
    }

    #[test]
    fn a_believed_point_leaves_the_variance_of_a_real_one(seed: u64, len in 1..30usize) {
        let random = &mut Random::new(seed);
        let (mut process, places) = (fitted(KERNEL, len, 3, random).0, normals(random, 2, 3));
        process.believe(&process.probe(places[0].to_vec()));
        let refitted = Process::new(None, KERNEL, process.points.clone(), 0);
        let [a, b] = [process, refitted].map(|it| it.variance(&it.probe(places[1].to_vec())));
        prop_assert!(is_close(a, b));
    }

    #[test]
    fn evidence_is_the_slope_of_the_likelihood(seed: u64, len in 2..30usize, dim in 2..7usize) {
        let kernel = Kernel { linear: 0.0, ..KERNEL };
        let (process, values, weights) = fitted(kernel, len, dim, &mut Random::new(seed));
        let evidence = Evidence::new(&process, &weights, len, true);
        let after = |change: &dyn Fn(&mut Matrix, &mut Kernel)| {
            let (mut points, mut kernel) = (process.points.clone(), kernel);
            change(&mut points, &mut kernel);
            log_likelihood(kernel, &points, &values)
        };
        let by_length = slope(|step| after(&|_, kernel| kernel.length *= exp(step)));
        prop_assert!(is_close(evidence.by_length, by_length));
        let by_shear = slope(|step| after(&|z, _| (0..len).for_each(|i| z[i][0] += step * z[i][1])));
        prop_assert!(is_close(2.0 * evidence.by_metric[0][1], by_shear));
        let by_place = slope(|step| after(&|z, _| z[len - 1][1] += step));
        prop_assert!(is_close(2.0 * evidence.by_place[len - 1][1], by_place));
    }

    #[test]
    fn a_metric_keeps_its_inverse(seed: u64, dim in 1..9usize) {
        let (random, mut metric) = (&mut Random::new(seed), Metric::identity(dim));
        for _ in 0..50 {
            let (half, mut slope) = (normals(random, dim, dim), Matrix::zeros(dim, dim));
            (0..dim).for_each(|i| (0..dim).for_each(|j| slope[i][j] = half[i][j] + half[j][i]));
            metric.adapt(&slope, 2);
        }
        let (offset, mut z) = (normals(random, 1, dim), zero_row(dim));
        metric.apply(&offset[0], &mut z);
        prop_assert!(metric.undo(&z).iter().zip(&offset[0]).all(|(a, b)| is_close(*a, *b)));
    }

    #[test]
    fn no_allowed_place_beats_the_step_of_a_convex_quadratic(
        seed: u64, dim in 1..6usize, count in 0..6usize,
    ) {
        let random = &mut Random::new(seed);
        let (root, gradient) = (normals(random, dim, dim), normals(random, 1, dim));
        let mut hessian = Matrix::zeros(dim, dim);
        (0..dim).for_each(|i| (0..dim).for_each(|j| hessian[i][j] = dot(&root[i], &root[j])));
        let plane = |_| Plane::new(normals(random, 1, dim)[0].to_vec(), random.uniform(), false);
        let mut planes: Vec<Plane> = (0..count).map(plane).collect();
        let step = solve(&gradient[0], &hessian, 1.0, &mut planes);
        prop_assert!(norm(&step) <= 1.03 && planes.iter().all(|it| it.excess(&step) <= 1e-7));

        let value = |z: &[f64]| {
            let mut bent = zero_row(dim);
            hessian.combine(z, &mut bent);
            dot(&gradient[0], z) + dot(&bent, z) / 2.0
        };
        for _ in 0..300 {
            let mut z = normals(random, 1, dim)[0].to_vec();
            let factor = 0.97 * random.uniform().sqrt() / norm(&z);
            scale(&mut z, factor);
            let is_allowed = planes.iter().all(|it| it.excess(&z) <= 0.0);
            prop_assert!(!is_allowed || value(&step) <= value(&z) + 1e-7);
        }
    }

    #[test]
    fn powers_map_points_there_and_back(logarithmic: bool, a in 0.0..1.0, b in 0.0..1.0) {
        let domain = cube(&[1e-6, -50.0, 0.0, -1.0], &[1e3, -1.0, 1.0, 1.0]);
        let mut powers = Powers::new(&domain, &domain.lower, logarithmic);
        let (centre, point) = (powers.point(&[a; 4]), powers.point(&[b; 4]));
        powers.move_to(&centre);
        let mut offset = zero_row(4);
        powers.offset(&point, &mut offset);
        prop_assert!(offset.iter().all(|u| is_close(*u, b - a)));
        let back = powers.point(&offset);
        prop_assert!(back.iter().zip(&point).all(|(x, y)| is_close(x / y, 1.0)));
    }
}

#[test]
fn a_step_follows_negative_curvature_to_the_ball() {
    let mut hessian = Matrix::identity(2);
    hessian[1][1] = -1.0;
    let step = solve(&[0.0, 0.1, 0.0, 0.0], &hessian, 2.0, &mut []);
    assert!(step[0] == 0.0 && (step[1] + 2.0).abs() < 0.05);
}

#[test]
fn a_plane_out_of_reach_draws_the_step_towards_it() {
    let mut planes = [Plane::new(vec![1.0, 0.0, 0.0, 0.0], 5.0, true)];
    let step = solve(&[1.0, 0.0, 0.0, 0.0], &Matrix::identity(2), 1.0, &mut planes);
    assert!((step[0] - 1.0).abs() < 0.03 && planes[0].multiplier() < 0.0);
}

#[test]
fn a_penalty_is_told_from_a_steep_rise() {
    assert_eq!(highest_good(&[0.0, 1.0, 2.0, 3.0, 1e9, f64::INFINITY], 2), Some(3.0));
    assert_eq!(highest_good(&[0.0, 1e-9, 2.0, 300.0, 1e5, f64::INFINITY], 2), Some(1e5));
    assert_eq!(highest_good(&[f64::INFINITY], 2), None);
}

#[test]
fn failures_get_a_plane_only_if_they_lie_apart() {
    let mut places = Matrix::empty(2);
    [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]].iter().for_each(|z| _ = places.push(z));
    let plane = separate(&places, &[0, 1], &[2, 3]).unwrap();
    assert!(plane.excess(&places[1]) < -0.2 && plane.excess(&places[3]) > 0.6);
    assert!(separate(&places, &[0, 3], &[1, 2]).is_none());
}

#[test]
fn a_long_run_forgets_its_far_samples() {
    let (domain, random) = (cube(&[-1.0; 2], &[1.0; 2]), &mut Random::new(1));
    let powers = Powers::new(&domain, &domain.lower, false);
    let mut run = Run::new(&domain, &Outputs::new(false, None), powers);
    let mut points = normals(random, 5, 2);
    for _ in 0..300 {
        (0..points.len()).for_each(|i| run.add(&points[i], &[random.uniform()]));
        points.resize(0);
        assert!(run.step(&domain, random, 1, &Matrix::empty(2), &mut points));
    }
    assert!(run.samples.len() <= 48);
}
