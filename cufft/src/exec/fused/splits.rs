//! The ways to write a long length as a product of short ones, ranked by rule of thumb. Searching for
//! the recipes of them all would take longer than the transform is worth.

use crate::axes::PerAxis;
use crate::ir::Kind;
use crate::kernel::block::{Precision, prime_factors};
use crate::kernel::tuning::{
    CROWDED_COLUMN_BYTES, CROWDED_ROW_BYTES, LARGEST_PADDED_PRIME, LONGEST_ROUGH_DIGIT_BYTES,
    MAX_CONVOLUTION_RADIX, PAIR_CACHE_DIVISOR, SLICE_BYTES, SPLIT_COLUMN_BYTES, THREE_DIGIT_TIME,
};

/// The next are tried if a card has no recipe for the best.
const KEPT: usize = 6;
/// A pass that transposes takes two radices.
const SHORTEST: usize = 4;

/// What a split is for.
pub(super) struct Splits {
    pub kind: Kind,
    pub filters: bool,
    pub precision: Precision,
    pub cache_bytes: usize,
    /// Otherwise no digit has a large prime factor, whose kernel would serve few other lengths.
    pub is_exact: bool,
}

/// A divisor, with its largest prime factor.
#[derive(Clone, Copy)]
struct Digit {
    size: usize,
    prime: usize,
}

impl Splits {
    /// The best splits of `length` in two, and then in three. Either list may be missing.
    pub(super) fn of(&self, length: usize) -> Vec<Vec<PerAxis<usize>>> {
        if self.kind.is_trigonometric() {
            return Vec::new();
        }
        let longest = 4 * CROWDED_ROW_BYTES / self.precision.complex_bytes();
        let divisors = (SHORTEST..=longest).filter(|&size| length.is_multiple_of(size));
        let digits = Vec::from_iter(divisors.map(|size| Digit {
            size,
            prime: prime_factors(size).pop().unwrap_or(1),
        }));
        let last = |earlier: usize| {
            let size = length.is_multiple_of(earlier).then(|| length / earlier)?;
            let position = digits.binary_search_by_key(&size, |digit| digit.size);
            position.ok().map(|position| digits[position])
        };
        let pairs = digits.iter().filter_map(|&a| Some(vec![a, last(a.size)?]));
        let mut lists = vec![self.best(pairs)];
        if lists[0]
            .first()
            .is_none_or(|best| best.0 > THREE_DIGIT_TIME)
        {
            let two = digits
                .iter()
                .flat_map(|&a| digits.iter().map(move |&b| (a, b)));
            let triples = two.filter_map(|(a, b)| Some(vec![a, b, last(a.size * b.size)?]));
            lists.push(self.best(triples));
        }
        lists.retain(|list| !list.is_empty());
        let sizes = |list: Vec<(f64, _)>| list.into_iter().map(|option| option.1).collect();
        lists.into_iter().map(sizes).collect()
    }

    fn best(&self, options: impl Iterator<Item = Vec<Digit>>) -> Vec<(f64, PerAxis<usize>)> {
        let mut timed = Vec::from_iter(options.filter_map(|digits| {
            let times = (0..digits.len()).map(|position| self.time(&digits, position));
            let time = times.sum::<Option<f64>>()? - self.saving(&digits);
            Some((time, digits.iter().map(|digit| digit.size).collect()))
        }));
        timed.sort_by(|a, b| f64::total_cmp(&a.0, &b.0));
        timed.truncate(KEPT);
        timed
    }

    /// What is saved if two of three digits can be paired through the L2 cache, in slices.
    fn saving(&self, digits: &[Digit]) -> f64 {
        let first = usize::from(!self.kind.is_real() && !self.filters);
        let slice = |pair: &[Digit]| pair[0].size * pair[1].size * SLICE_BYTES / 2;
        let fits =
            digits.len() == 3 && slice(&digits[first..]) <= self.cache_bytes / PAIR_CACHE_DIVISOR;
        if fits { 0.5 } else { 0.0 }
    }

    /// About how many copies the pass of one digit takes, if it is worth having.
    fn time(&self, digits: &[Digit], position: usize) -> Option<f64> {
        let (Digit { size, prime }, is_real) = (digits[position], self.kind.is_real());
        let (is_last, bytes) = (
            position + 1 == digits.len(),
            size * self.precision.complex_bytes(),
        );
        // A large prime factor may need Bluestein's algorithm, which can neither transpose nor filter.
        let transposes_or_filters = if is_real || self.filters {
            is_last
        } else {
            position == 0
        };
        let roughness = match prime {
            ..=LARGEST_PADDED_PRIME => 0.005 * prime as f64,
            _ if !self.is_exact => return None,
            _ if prime <= MAX_CONVOLUTION_RADIX => 0.01 * prime as f64,
            _ if transposes_or_filters || bytes > LONGEST_ROUGH_DIGIT_BYTES => return None,
            _ => 1.0,
        };
        let crowding = match is_last && self.filters {
            true => bytes as f64 / CROWDED_ROW_BYTES as f64,
            false if bytes > SPLIT_COLUMN_BYTES => return None,
            // A filter goes through its columns twice.
            false => {
                (bytes as f64 / CROWDED_COLUMN_BYTES as f64).powf(1.5)
                    * if self.filters { 3.0 } else { 1.0 }
            }
        };
        // A real digit's bins are one more than a round number, and an odd one can't be packed.
        let real_penalty = match is_real && position == 0 {
            true => 12.0 / size as f64 + 0.5 * (size % 2) as f64,
            false => 0.0,
        };
        // The least significant digit of an index sets where rows start.
        let sets_pitch = is_last || (position == 0 && !is_real && !self.filters);
        let misalignment = match size.trailing_zeros() {
            zeros @ ..4 if sets_pitch => 0.04 * f64::from(4 - zeros),
            _ => 0.0,
        };
        Some(1.0 + 0.1 * crowding + 4.0 / size as f64 + roughness + misalignment + real_penalty)
    }
}
