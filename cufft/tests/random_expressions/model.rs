//! A plain evaluator in `f64`, on ndarray.

use std::f64::consts::{PI, TAU};

use cufft::Complex64;
use ndarray::{ArrayD, Axis, IxDyn};

pub type Model = ArrayD<Complex64>;

pub fn from_vec(shape: &[usize], values: Vec<Complex64>) -> Model {
    Model::from_shape_vec(shape, values).unwrap()
}

pub fn broadcasts(a: &[usize], b: &[usize]) -> bool {
    let mut pairs = a.iter().rev().zip(b.iter().rev());
    pairs.all(|(a, b)| a == b || *a == 1 || *b == 1)
}

/// `function` of each pair of elements, as NumPy broadcasts them.
pub fn zip(a: &Model, b: &Model, function: impl Fn(Complex64, Complex64) -> Complex64) -> Model {
    let mut result = a + b;
    let shape = result.raw_dim();
    let pairs = a
        .broadcast(shape.clone())
        .unwrap()
        .into_iter()
        .zip(b.broadcast(shape).unwrap());
    result
        .iter_mut()
        .zip(pairs)
        .for_each(|(slot, (&a, &b))| *slot = function(a, b));
    result
}

/// Replaces each row along `axis` by `len` values of `function(row, index)`.
pub fn along(
    array: &Model,
    axis: usize,
    len: usize,
    function: impl Fn(&[Complex64], usize) -> Complex64,
) -> Model {
    let mut shape = array.shape().to_vec();
    shape[axis] = len;
    let mut result = Model::zeros(IxDyn(&shape));
    for (mut output, input) in result
        .lanes_mut(Axis(axis))
        .into_iter()
        .zip(array.lanes(Axis(axis)))
    {
        let row = input.to_vec();
        output
            .iter_mut()
            .enumerate()
            .for_each(|(index, slot)| *slot = function(&row, index));
    }
    result
}

/// The first `bins` of an orthonormal DFT of `n` points, with `sign` in its exponent.
pub fn dft(array: &Model, axis: usize, n: usize, bins: usize, sign: f64) -> Model {
    let roots = Vec::from_iter((0..n).map(|k| Complex64::cis(sign * TAU * k as f64 / n as f64)));
    along(array, axis, bins, |row, k| {
        let terms = row
            .iter()
            .take(n)
            .enumerate()
            .map(|(j, x)| x * roots[j * k % n]);
        terms.sum::<Complex64>() / (n as f64).sqrt()
    })
}

/// An orthonormal `irfft` to `n` samples.
pub fn real_inverse(array: &Model, axis: usize, n: usize) -> Model {
    let weighted = along(array, axis, n / 2 + 1, |row, k| {
        let weight = if k == 0 || 2 * k == n { 1.0 } else { 2.0 };
        row.get(k).map_or(Complex64::ZERO, |bin| bin * weight)
    });
    dft(&weighted, axis, n, n, 1.0).mapv(|x| x.re.into())
}

/// An orthonormal DCT-II of `n` points.
pub fn dct(array: &Model, axis: usize, n: usize) -> Model {
    along(array, axis, n, |row, k| {
        let cosine = |j: usize| (PI * (k * (2 * j + 1) % (4 * n)) as f64 / (2 * n) as f64).cos();
        let sum: Complex64 = row
            .iter()
            .take(n)
            .enumerate()
            .map(|(j, x)| x * cosine(j))
            .sum();
        sum * (if k == 0 { 1.0 } else { 2.0 } / n as f64).sqrt()
    })
}
