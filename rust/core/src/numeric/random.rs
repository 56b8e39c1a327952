//! The random stream: eight xoshiro256++ generators, read in turn.
//!
//! Words are handed out as the bit patterns of floats, so that kernels load them like any row.

use fearless_simd::{Bytes, SimdBase, f64x8, u64x8};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::numeric::math::{cos_turns, ln};
use crate::numeric::simd::{Lanes, Simd, for_lanes, padded, vectorised};

const GENERATORS: usize = 8;
/// Words made at a time: enough to hide the cost of the call, few enough to stay in cache.
const BLOCK: usize = 512;
/// The first block is shorter, since many tasks need few words.
const FIRST_BLOCK: usize = 96;

#[derive(Clone, Serialize, Deserialize)]
pub struct Random {
    state: [[u64; GENERATORS]; 4],
    words: Vec<f64>,
    next: usize,
}

impl Random {
    /// Generator i takes outputs 4i to 4i + 3 of SplitMix64 as its state.
    pub fn new(seed: u64) -> Self {
        let mut seeder = SplitMix64::seed_from_u64(seed);
        let mut state = [[0; GENERATORS]; 4];
        for generator in 0..GENERATORS {
            state.iter_mut().for_each(|part| part[generator] = seeder.next_u64());
        }
        Self { state, words: Vec::new(), next: 0 }
    }

    /// The next `count` words, padded to whole vectors with those that follow.
    #[inline(always)]
    pub fn take(&mut self, count: usize) -> &[f64] {
        if self.next + padded(count) > self.words.len() {
            self.refill(padded(count));
        }
        self.next += count;
        &self.words[self.next - count..][..padded(count)]
    }

    #[inline(always)]
    pub fn word(&mut self) -> f64 {
        self.take(1)[0]
    }

    #[inline(always)]
    pub fn uniform(&mut self) -> f64 {
        uniform(self.word())
    }

    /// The numbers below `count` in a random order (Fisher and Yates).
    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        (1..count).for_each(|i| order.swap(i, indices(self.word(), i + 1, 1).0));
        order
    }

    /// Fills the first `count` places of a padded row with standard normals (Box and Muller).
    pub fn normals(&mut self, count: usize, out: &mut [f64]) {
        let words = self.take(count);
        vectorised!(simd => for_lanes!(simd, words.len(), |at| {
            let (radius, angle) = pair(at.load(words));
            at.store(out, (ln(-radius + 1.0) * -2.0).root() * cos_turns(angle))
        }));
        out[count..].fill(0.0);
    }

    /// Fills a padded row with draws of the standard exponential distribution.
    pub fn exponentials(&mut self, out: &mut [f64]) {
        let words = self.take(out.len());
        vectorised!(simd => for_lanes!(simd, words.len(), |at| {
            at.store(out, -ln(-uniform(at.load(words)) + 1.0))
        }));
    }

    #[inline(never)]
    fn refill(&mut self, wanted: usize) {
        let block = if self.words.is_empty() { FIRST_BLOCK } else { BLOCK };
        let kept = self.words.len() - self.next;
        self.words.copy_within(self.next.., 0);
        self.words.resize(kept + (wanted - kept).max(block).next_multiple_of(GENERATORS), 0.0);
        self.next = 0;
        vectorised!(simd => generate(simd, &mut self.state, &mut self.words[kept..]));
    }
}

/// Hands out one stream after another, each fixed by the seed and its number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Streams {
    seed: u64,
    count: u64,
}

impl Streams {
    pub fn new(seed: u64) -> Self {
        Self { seed, count: 0 }
    }

    /// The seed of the next stream, which also serves as random bits.
    pub fn bits(&mut self) -> u64 {
        self.count += 1;
        // Seeds that differ by SplitMix64's increment would give overlapping streams.
        let later = || xxh3_64_with_seed(&self.count.to_le_bytes(), self.seed);
        if self.count == 1 { self.seed } else { later() }
    }

    pub fn next(&mut self) -> Random {
        Random::new(self.bits())
    }
}

/// Blackman and Vigna, "Scrambled linear pseudorandom number generators", figure 4.
#[inline(always)]
fn generate<S: Simd>(simd: S, state: &mut [[u64; GENERATORS]; 4], out: &mut [f64]) {
    #[inline(always)]
    fn rotate<S: Simd>(word: u64x8<S>, bits: u32) -> u64x8<S> {
        (word << bits) | (word >> (64 - bits))
    }
    let mut a = u64x8::load_array(simd, state[0]);
    let mut b = u64x8::load_array(simd, state[1]);
    let mut c = u64x8::load_array(simd, state[2]);
    let mut d = u64x8::load_array(simd, state[3]);
    for words in out.as_chunks_mut::<GENERATORS>().0 {
        (rotate(a + d, 23) + a).bitcast::<f64x8<S>>().store_array(words);
        let shifted = b << 17;
        c ^= a;
        d ^= b;
        b ^= c;
        a ^= d;
        c ^= shifted;
        d = rotate(d, 45);
    }
    *state = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
}

/// A draw from [0, 1): the top 52 bits of a word.
#[inline(always)]
pub fn uniform<V: Lanes>(word: V) -> V {
    word.bits_right(12).bits_or(1f64.to_bits()) - 1.0
}

/// The last bit of 2^20 is worth 2^-32.
const BASE: f64 = (1 << 20) as f64;

/// `BASE` plus each half of a word, as a fraction.
#[inline(always)]
fn halves<V: Lanes>(word: V) -> (V, V) {
    let (high, low) = (word.bits_right(32), word.bits_and(u64::from(u32::MAX)));
    (high.bits_or(BASE.to_bits()), low.bits_or(BASE.to_bits()))
}

/// Two draws from [0, 1): the high and the low half of a word.
#[inline(always)]
pub fn pair<V: Lanes>(word: V) -> (V, V) {
    let (high, low) = halves(word);
    (high - BASE, low - BASE)
}

/// The draws of `pair` times `a` and `b`, to the same bits, in one operation each.
#[inline(always)]
pub fn scaled_pair<V: Lanes>(word: V, a: f64, b: f64) -> (V, V) {
    let (high, low) = halves(word);
    (high.fused(word.like(a), word.like(-BASE * a)), low.fused(word.like(b), word.like(-BASE * b)))
}

/// floor(n u) for each draw u of `pair(word)`.
#[inline(always)]
pub fn indices(word: f64, first: usize, second: usize) -> (usize, usize) {
    let (high, low) = (word.to_bits() >> 32, word.to_bits() & u64::from(u32::MAX));
    (((high * first as u64) >> 32) as usize, ((low * second as u64) >> 32) as usize)
}

/// Turns a draw below n - 1 into one below n that is not `taken`.
#[inline(always)]
pub fn other_than(taken: usize, draw: usize) -> usize {
    draw + usize::from(draw >= taken)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn is_xoshiro_however_it_is_read(
            seed: u64,
            counts in prop::collection::vec(0..700usize, 1..12),
        ) {
            let mut seeder = SplitMix64::seed_from_u64(seed);
            let mut oracles: [_; GENERATORS] =
                std::array::from_fn(|_| Xoshiro256PlusPlus::from_rng(&mut seeder));
            let mut random = Random::new(seed);
            let words = counts.iter().flat_map(|&count| random.take(count)[..count].to_vec());
            for (place, word) in words.enumerate() {
                prop_assert_eq!(word.to_bits(), oracles[place % GENERATORS].next_u64());
            }
        }
    }

    #[test]
    fn normals_have_unit_variance() {
        let mut draws = vec![0.0; 100_000];
        Random::new(1).normals(100_000, &mut draws);
        assert!((draws.iter().sum::<f64>() / 1e5).abs() < 0.01);
        assert!((crate::numeric::matrix::dot(&draws, &draws) / 1e5 - 1.0).abs() < 0.02);
    }
}
