//! Sorting and choosing, with few branches. Which of two values is less is a coin toss, and a
//! wrongly predicted branch costs as much as a cheap evaluation.

use std::hint::select_unpredictable;

use super::simd::vectorised;

/// Up to this length it is quicker to count the keys below each than to sort them.
const MAX_COUNTED: usize = 160;

pub fn sort_keys<T: Ord + Copy>(keys: &mut [T]) {
    match keys.len() {
        0 => {}
        1..=8 => sort_by_counting::<T, 8>(keys),
        9..=32 => sort_by_counting::<T, 32>(keys),
        33..=MAX_COUNTED => sort_by_counting::<T, MAX_COUNTED>(keys),
        _ => keys.sort_unstable(),
    }
}

fn sort_by_counting<T: Ord + Copy, const MOST: usize>(keys: &mut [T]) {
    let (count, mut given) = (keys.len(), [keys[0]; MOST]);
    given[..count].copy_from_slice(keys);
    let mut sum_of_places = 0;
    vectorised!(_simd => for (first, block) in (0..count).step_by(8).zip(given.as_chunks::<8>().0) {
        let mut places = [0; 8];
        for &other in &given[..count] {
            places.iter_mut().zip(block).for_each(|(place, &key)| *place += usize::from(other < key));
        }
        for (&place, &key) in places.iter().zip(block).take(count - first) {
            keys[place] = key;
            sum_of_places += place;
        }
    });
    // Equal keys have shared a place.
    if sum_of_places < count * (count - 1) / 2 {
        keys.copy_from_slice(&given[..count]);
        keys.sort_unstable();
    }
}

/// Sorts as `f64::total_cmp` does, but as integers, which compare faster.
pub fn sort(values: &mut [f64]) {
    // The bits of negative numbers run the wrong way.
    let flip = |bits: &mut i64| *bits ^= if *bits < 0 { i64::MAX } else { 0 };
    let integers: &mut [i64] = bytemuck::cast_slice_mut(values);
    integers.iter_mut().for_each(flip);
    sort_keys(integers);
    integers.iter_mut().for_each(flip);
}

/// `a` if the test holds and `b` if not, with no branch: for a test that is a coin toss.
#[inline(always)]
pub fn either(test: bool, a: f64, b: f64) -> f64 {
    f64::from_bits(select_unpredictable(test, a.to_bits(), b.to_bits()))
}

/// The place of the first least value, if that is below `ceiling`.
#[inline(always)]
pub fn place_of_least<T: PartialOrd + Copy>(
    values: impl Iterator<Item = T>,
    ceiling: T,
) -> Option<usize> {
    let (mut least, mut best) = (ceiling, usize::MAX);
    for (place, value) in values.enumerate() {
        best = select_unpredictable(value < least, place, best);
        least = if value < least { value } else { least };
    }
    (best != usize::MAX).then_some(best)
}

/// The value of rank floor(share * n), or `None` of no values. Reorders them.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = ((share * values.len() as f64) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn sorts_as_the_library_does(
            mut values in prop::collection::vec(prop::num::f64::NORMAL, 0..200),
            others in prop::collection::vec(prop::num::f64::ANY, 0..6),
        ) {
            values.extend(others);
            let mut expected = values.clone();
            expected.sort_by(f64::total_cmp);
            sort(&mut values);
            prop_assert_eq!(bytemuck::cast_slice::<_, u64>(&values), bytemuck::cast_slice(&expected));
        }
    }
}
