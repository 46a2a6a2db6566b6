//! Lays a recipe out in shared memory, and assigns its butterflies to threads.
//!
//! An index is written in mixed radix, one digit for each pass, and the tile is an array with one
//! dimension for each digit and one for the row. A pass transforms along its own digit in place,
//! so it needs one barrier and the registers of one butterfly. Its butterflies are numbered by the
//! other digits. A digit's weight is its place value, which differs between the input index and
//! the output index. Numbering the first pass by input weight and the last by output weight makes
//! global accesses coalesce, and undoes the digit reversal for free.

use super::factors::generator_powers;
use super::recipe::{Adjacent, Algorithm, Recipe};

/// A dimension of the tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dimension {
    Row,
    /// The digit of this pass.
    Digit(usize),
    /// The input index of the prime-length transform in Rader's algorithm. Rader's permutation maps
    /// it to the digits of the convolution.
    PrimeInput,
    /// The output index of that transform.
    PrimeOutput,
}

/// One digit of a butterfly's number, which is written in mixed radix.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coordinate {
    pub dimension: Dimension,
    pub size: usize,
    /// Its weight in the index that a stage sees.
    pub index: usize,
    /// Its weight in the exponent of the twiddle factor. In the pass that multiplies by a filter's
    /// spectrum, it is its weight in the bin number.
    pub twiddle: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub radix: usize,
    /// The distance between a butterfly's points, in the index that a stage sees.
    pub index_step: usize,
    /// Point r is multiplied by e^(-2πi·r·m / (radix·twiddles)), for an m below this.
    pub twiddles: usize,
    /// The digits of a butterfly's number, fastest first.
    pub coordinates: Vec<Coordinate>,
    /// Whether the pass touches only the tile, so that its coordinates may be reordered.
    pub is_inner: bool,
}

impl Pass {
    /// Makes the pass's table hold a filter's bins instead of twiddle factors.
    fn use_filter_table(&mut self) {
        for coordinate in &mut self.coordinates {
            coordinate.twiddle = coordinate.index;
        }
    }

    /// The twiddle exponent, or the bin, of each entry in one row of the pass's table. The entries
    /// are in thread order, so that a warp's loads coalesce. Where the blocks of a `cluster` need
    /// different entries, each block's follow those of the one before.
    pub(super) fn table_order(&self, cluster: usize) -> Vec<usize> {
        let blocks = self
            .cluster_coordinate()
            .map(|c| (cluster, c.size * c.twiddle));
        let digits = self.coordinates.iter().map(|c| (c.size, c.twiddle));
        let digits = digits.chain(blocks).filter(|&(_, weight)| weight > 0);
        digits.fold(vec![0], |order, (size, weight)| {
            (0..size)
                .flat_map(|value| order.iter().map(move |entry| entry + value * weight))
                .collect()
        })
    }

    /// The coordinate that the blocks of a cluster divide among them.
    pub(super) fn cluster_coordinate(&self) -> Option<&Coordinate> {
        (self.coordinates.iter()).find(|coordinate| coordinate.dimension == Dimension::Digit(0))
    }
}

/// The stride of each dimension of the tile, in complex values.
#[derive(Clone, Debug, Default)]
pub(super) struct Strides {
    pub row: usize,
    pub digits: Vec<usize>,
    /// Where Rader's algorithm keeps point 0 of a prime's transform, after the other points.
    pub prime_zero: usize,
    /// The size of the tile.
    pub slots: usize,
}

/// The passes of a recipe, and the order of the tile's dimensions.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub passes: Vec<Pass>,
    /// The dimensions of a finished row, by weight in the output index.
    pub output: Vec<Coordinate>,
    /// For each input index of Rader's prime, its position in the convolution.
    prime_input_positions: Vec<usize>,
    /// The same for each output index.
    prime_output_positions: Vec<usize>,
    /// The tile's dimensions, innermost first.
    pub memory_order: Vec<Dimension>,
}

/// A dimension with its weights in the input and output indices.
#[derive(Clone, Copy)]
struct Digit {
    dimension: Dimension,
    size: usize,
    input: usize,
    output: usize,
    /// Which one-dimensional transform it belongs to. Twiddle factors arise only within one.
    transform: u8,
    /// The product of the transform's later digits.
    later: usize,
}

/// The digits of one transform, in the order of its passes, whose points are `unit` apart.
fn digits_of(parts: &[(Dimension, usize)], unit: usize, transform: u8) -> Vec<Digit> {
    let product = |parts: &[(Dimension, usize)]| parts.iter().map(|part| part.1).product::<usize>();
    (parts.iter().enumerate())
        .map(|(position, &(dimension, size))| {
            let later = product(&parts[position + 1..]);
            let input = unit * later;
            let output = unit * product(&parts[..position]);
            Digit {
                dimension,
                size,
                input,
                output,
                transform,
                later,
            }
        })
        .collect()
}

/// Whether digits are weighed as in the input index or as in the output index.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Input,
    Output,
}

impl Digit {
    fn weight(&self, order: Order) -> usize {
        if order == Order::Input {
            self.input
        } else {
            self.output
        }
    }

    fn coordinate(&self, index: usize, twiddle: usize) -> Coordinate {
        Coordinate {
            dimension: self.dimension,
            size: self.size,
            index,
            twiddle,
        }
    }
}

/// The decimation-in-frequency pass along `own`. The other `digits` number its butterflies, in `order`.
fn pass_along(own: &Digit, digits: &[Digit], order: Order, is_inner: bool) -> Pass {
    let others = digits
        .iter()
        .filter(|digit| digit.dimension != own.dimension && digit.size > 1);
    let mut coordinates: Vec<_> = others
        .map(|digit| {
            let twiddles = digit.transform == own.transform && digit.later < own.later;
            digit.coordinate(digit.weight(order), if twiddles { digit.later } else { 0 })
        })
        .collect();
    coordinates.sort_by_key(|coordinate| coordinate.index);
    let twiddles = if own.size > 1 { own.later } else { 1 };
    Pass {
        radix: own.size,
        index_step: own.weight(order),
        twiddles,
        coordinates,
        is_inner,
    }
}

fn output_coordinates(digits: &[Digit], order: Order) -> Vec<Coordinate> {
    let mut coordinates: Vec<_> = (digits.iter().filter(|digit| digit.size > 1))
        .map(|digit| digit.coordinate(digit.weight(order), 0))
        .collect();
    coordinates.sort_by_key(|coordinate| coordinate.index);
    coordinates
}

impl Schedule {
    pub(super) fn new(recipe: &Recipe) -> Self {
        let mut schedule = match recipe.algorithm {
            Algorithm::Rader { prime } => Self::rader(recipe, prime),
            _ => Self::mixed_radix(recipe),
        };
        let row = Coordinate {
            dimension: Dimension::Row,
            size: recipe.rows,
            index: 0,
            twiddle: 0,
        };
        let position = |adjacent, length| match adjacent {
            Adjacent::Rows => 0,
            Adjacent::Points => length,
        };
        for (number, pass) in schedule.passes.iter_mut().enumerate() {
            let row_step = recipe.groups(number).row_step;
            let size = if row_step > 0 { row_step } else { recipe.rows };
            pass.coordinates.insert(
                position(recipe.adjacent(number), pass.coordinates.len()),
                Coordinate { size, ..row },
            );
            for coordinate in &mut pass.coordinates {
                if coordinate.dimension == Dimension::Digit(0) {
                    coordinate.size = recipe.digit_size(0);
                }
            }
        }
        let order = &mut schedule.memory_order;
        order.insert(
            position(recipe.problem.adjacent, order.len()),
            Dimension::Row,
        );
        schedule
    }

    fn mixed_radix(recipe: &Recipe) -> Self {
        let count = recipe.radices.len();
        let along = |vertical: bool| -> Vec<_> {
            (0..count)
                .filter(|&pass| recipe.is_vertical(pass) == vertical)
                .map(|pass| (Dimension::Digit(pass), recipe.radices[pass]))
                .collect()
        };
        let mut digits = digits_of(&along(false), 1, 0);
        digits.extend(digits_of(&along(true), recipe.problem.length, 1));
        digits.sort_by_key(|digit| digit.input);
        // Bluestein's convolution transforms back, so its result is in the order of the input.
        let is_bluestein = recipe.algorithm == Algorithm::Bluestein;
        let ends_in_tile = is_bluestein || recipe.problem.keeps_spectrum();
        let mut passes: Vec<_> = (0..count)
            .flat_map(|pass| {
                let own = digits
                    .iter()
                    .find(|digit| digit.dimension == Dimension::Digit(pass))?;
                let is_last = pass == count - 1;
                let order = if is_last { Order::Output } else { Order::Input };
                Some(pass_along(
                    own,
                    &digits,
                    order,
                    pass > 0 && (!is_last || ends_in_tile),
                ))
            })
            .collect();
        if is_bluestein {
            passes[count - 1].use_filter_table();
        }
        Self {
            passes,
            output: output_coordinates(
                &digits,
                if is_bluestein {
                    Order::Input
                } else {
                    Order::Output
                },
            ),
            prime_input_positions: Vec::new(),
            prime_output_positions: Vec::new(),
            memory_order: digits.iter().map(|digit| digit.dimension).collect(),
        }
    }

    fn rader(recipe: &Recipe, prime: usize) -> Self {
        let part = |pass: usize| (Dimension::Digit(pass), recipe.radices[pass]);
        let last = recipe.radices.len() - 1;
        let outer = |middle| digits_of(&[part(0), (middle, prime), part(last)], 1, 0);
        let before = outer(Dimension::PrimeInput);
        let after = outer(Dimension::PrimeOutput);
        let inner = digits_of(&(1..last).map(part).collect::<Vec<_>>(), 1, 1);

        let mut passes = vec![pass_along(&before[0], &before, Order::Input, false)];
        for (position, own) in inner.iter().enumerate() {
            let order = if position == inner.len() - 1 {
                Order::Output
            } else {
                Order::Input
            };
            let mut pass = pass_along(own, &inner, order, true);
            let batch = [before[2], before[0]]
                .into_iter()
                .filter(|digit| digit.size > 1);
            pass.coordinates
                .extend(batch.map(|digit| digit.coordinate(0, 0)));
            passes.push(pass);
        }
        passes[last - 1].use_filter_table();
        // The convolution can't apply the prime's twiddle factors, so the last pass applies them
        // before its butterflies.
        let mut last_pass = pass_along(&after[2], &after, Order::Output, false);
        last_pass.twiddles = if last_pass.radix > 1 { prime } else { 1 };
        for coordinate in &mut last_pass.coordinates {
            coordinate.twiddle = usize::from(coordinate.dimension == Dimension::PrimeOutput);
        }
        passes.push(last_pass);

        // X[g⁻ᵠ] = x[0] + Σₘ x[gᵐ]·ω^(gᵐ⁻ᵠ)
        let mut prime_input_positions = vec![prime - 1; prime];
        let mut prime_output_positions = vec![prime - 1; prime];
        for (exponent, power) in generator_powers(prime).into_iter().enumerate() {
            prime_input_positions[power] = exponent;
            prime_output_positions[power] = (prime - 1 - exponent) % (prime - 1);
        }
        let digits = (1..last).rev().chain([last, 0]);
        Self {
            passes,
            output: output_coordinates(&after, Order::Output),
            prime_input_positions,
            prime_output_positions,
            memory_order: digits.map(Dimension::Digit).collect(),
        }
    }

    /// The strides that result from adding `padding[i]` slots to the stride of dimension i of
    /// `memory_order`.
    pub(super) fn strides(&self, recipe: &Recipe, padding: &[usize]) -> Strides {
        let mut strides = Strides {
            digits: vec![0; recipe.radices.len()],
            ..Strides::default()
        };
        let is_rader = matches!(recipe.algorithm, Algorithm::Rader { .. });
        let mut extent = 1;
        let mut rows_inside = 1;
        for (&dimension, padding) in self.memory_order.iter().zip(padding) {
            let stride = extent + padding;
            if let Dimension::Digit(pass) = dimension {
                strides.digits[pass] = stride;
                if recipe.digit_size(pass) > 1 {
                    extent = stride * recipe.digit_size(pass);
                }
                if is_rader && pass == 1 {
                    strides.prime_zero = extent;
                    extent += rows_inside;
                }
            } else {
                strides.row = stride;
                extent = stride * recipe.rows;
                rows_inside = extent;
            }
        }
        strides.slots = extent;
        strides
    }

    /// The offset in the tile of index `value` along `dimension`.
    pub(super) fn offset(&self, strides: &Strides, dimension: Dimension, value: usize) -> usize {
        let positions = match dimension {
            Dimension::Row => return value * strides.row,
            Dimension::Digit(pass) => return value * strides.digits[pass],
            Dimension::PrimeInput => &self.prime_input_positions,
            Dimension::PrimeOutput => &self.prime_output_positions,
        };
        if value == 0 {
            return strides.prime_zero;
        }
        let mut position = positions[value];
        let mut offset = 0;
        for pass in (1..self.passes.len() - 1).rev() {
            offset += position % self.passes[pass].radix * strides.digits[pass];
            position /= self.passes[pass].radix;
        }
        offset
    }
}
