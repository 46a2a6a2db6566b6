//! Draws the operations of a random expression, and works out their values beside it.
//!
//! Every operation is smooth and keeps its values near one, so errors stay near the type's precision.

use std::fmt::Write;

use cufft::expr::{Expr, KeepDims};
use cufft::fft::{Dct, Fft, Irfft, Norm, Rfft, Route, Transform, kind::Spectral};
use cufft::{Complex, Complex64, Float};
use fastrand::Rng;
use ndarray::{Axis, Slice};

use super::model::{self, Model, along, zip};

#[derive(Clone)]
enum Value<R> {
    Real(Expr<R>),
    Complex(Expr<Complex<R>>),
}

/// An expression, and its values.
#[derive(Clone)]
pub struct Item<R> {
    value: Value<R>,
    pub values: Model,
}

/// An item of the same kind as `$item`, whose expression `$x` goes through `$operation`.
macro_rules! alike {
    ($item:expr, |$x:ident| $operation:expr, $values:expr) => {
        match &$item.value {
            Value::Real($x) => Item::real($operation, $values),
            Value::Complex($x) => Item::complex($operation, $values),
        }
    };
}

/// `$operation` on any two items.
macro_rules! combined {
    ($first:expr, $second:expr, |$a:ident, $b:ident| $operation:expr, $values:expr) => {
        match (&$first.value, &$second.value) {
            (Value::Real($a), Value::Real($b)) => Item::real($operation, $values),
            (Value::Real($a), Value::Complex($b)) => Item::complex($operation, $values),
            (Value::Complex($a), Value::Real($b)) => Item::complex($operation, $values),
            (Value::Complex($a), Value::Complex($b)) => Item::complex($operation, $values),
        }
    };
}

impl<R: Float> Item<R> {
    pub fn real(value: Expr<R>, values: Model) -> Self {
        Self {
            value: Value::Real(value),
            values,
        }
    }

    pub fn complex(value: Expr<Complex<R>>, values: Model) -> Self {
        Self {
            value: Value::Complex(value),
            values,
        }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.value, Value::Real(_))
    }

    pub fn as_complex(&self) -> Expr<Complex<R>> {
        match &self.value {
            Value::Real(x) => x.cast(),
            Value::Complex(z) => z.clone(),
        }
    }

    pub fn real_part(&self) -> (Expr<R>, Model) {
        let value = match &self.value {
            Value::Real(x) => x.clone(),
            Value::Complex(z) => z.re(),
        };
        (value, self.values.mapv(|x| x.re.into()))
    }

    fn shape(&self) -> &[usize] {
        self.values.shape()
    }
}

pub struct Draw<R> {
    pub rng: Rng,
    pub pool: Vec<Item<R>>,
    /// What was drawn, for the message of a failure.
    pub steps: String,
    route: Option<Route>,
}

impl<R: Float> Draw<R> {
    pub fn new(seed: u64, route: Option<Route>) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            pool: Vec::new(),
            steps: String::new(),
            route,
        }
    }

    fn extent(&mut self) -> usize {
        [1, 2, 3, 4, 6, 7, 8, 12, 16, 25, 32, 40][self.rng.usize(..12)]
    }

    pub fn shape(&mut self) -> Vec<usize> {
        match self.rng.usize(..8) {
            0 => vec![self.rng.usize(100..600), self.extent()],
            rank => (0..=rank % 3).map(|_| self.extent()).collect(),
        }
    }

    /// They are exact in `f32`.
    pub fn values(&mut self, shape: &[usize], is_complex: bool) -> Model {
        let mut part = |is_there: bool| {
            if is_there {
                f64::from(self.rng.i16(-1024..1024)) / 1024.0
            } else {
                0.0
            }
        };
        let values =
            (0..shape.iter().product()).map(|_| Complex64::new(part(true), part(is_complex)));
        model::from_vec(shape, values.collect())
    }

    pub fn any(&mut self) -> Item<R> {
        self.pool[self.rng.usize(..self.pool.len())].clone()
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        write!(self.steps, " {what}").unwrap();
    }

    /// Adds an item, which mostly goes on from the last.
    pub fn step(&mut self) {
        let last = self.pool.len() - 1;
        let from = if self.rng.u8(..if last == 2 { 2 } else { 6 }) == 0 {
            self.rng.usize(..=last)
        } else {
            last
        };
        let mut item = self.pool[from].clone();
        if item.shape().is_empty() {
            item = alike!(
                item,
                |x| x.insert_axis(0),
                item.values.clone().insert_axis(Axis(0))
            );
        }
        self.note(format_args!(
            "\n  #{} = #{from} {:?}",
            last + 1,
            item.shape()
        ));
        let mut result = match self.rng.u8(..12) {
            0 | 1 => self.function(&item),
            2 | 3 => self.arithmetic(&item),
            4..=6 => self.movement(&item),
            7 => self.reduction(&item),
            8 | 9 => self.transform(&item),
            _ => self.filter(&item),
        };
        let largest = result.values.iter().fold(0.0, |most, x| x.norm().max(most));
        if largest > 4.0 {
            let factor = 0.5_f64.powi(largest.log2() as i32);
            result = alike!(
                result,
                |x| x * R::narrow(factor),
                result.values.mapv(|x| x * factor)
            );
        }
        self.pool.push(result);
    }

    fn function(&mut self, item: &Item<R>) -> Item<R> {
        let (choice, z, values) = (self.rng.u8(..12), item.as_complex(), &item.values);
        self.note(format_args!("function {choice}"));
        let real = |function: fn(Complex64) -> f64| values.mapv(|x| function(x).into());
        let (half, five) = (R::narrow(0.5), R::narrow(5.0));
        match choice {
            0 => alike!(item, |x| (x * half).exp(), values.mapv(|x| (x * 0.5).exp())),
            1 => alike!(item, |x| (x + five).ln(), values.mapv(|x| (x + 5.0).ln())),
            2 => alike!(
                item,
                |x| (x + five).sqrt(),
                values.mapv(|x| (x + 5.0).sqrt())
            ),
            3 => alike!(item, |x| x.sin(), values.mapv(Complex64::sin)),
            4 => alike!(item, |x| -x.cos().conj(), values.mapv(|x| -x.cos().conj())),
            5 => alike!(
                item,
                |x| (x + five).powf(-half),
                values.mapv(|x| (x + 5.0).powf(-0.5))
            ),
            6 => Item::real(z.abs(), real(Complex64::norm)),
            7 => Item::real(z.norm_sqr(), real(|x| x.norm_sqr())),
            8 => Item::real((z + five).arg(), real(|x| (x + 5.0).arg())),
            9 => Item::real(z.im().clamp(-half, half), real(|x| x.im.clamp(-0.5, 0.5))),
            10 => Item::real(
                z.re().greater(z.im()).select(z.re(), z.im()),
                real(|x| x.re.max(x.im)),
            ),
            _ => Item::complex(z.re().cis(), values.mapv(|x| Complex64::cis(x.re))),
        }
    }

    /// Something that broadcasts against `item`.
    fn partner(&mut self, item: &Item<R>) -> Item<R> {
        let (other, shape) = (self.any(), item.shape());
        let axis = self.rng.usize(..shape.len());
        let mut tail = shape[axis..].to_vec();
        match self.rng.u8(..4) {
            0 => {
                tail[1..].fill(1);
                let values = cufft::fft::fftfreq(tail[0], 1.0)
                    .unwrap()
                    .into_iter()
                    .map(Complex64::from);
                Item::real(
                    Expr::fftfreq(tail[0], 1.0).reshape(&tail),
                    model::from_vec(&tail, values.collect()),
                )
            }
            1.. if model::broadcasts(shape, other.shape())
                && item.values.len() * other.values.len() < 1 << 26 =>
            {
                other
            }
            _ => {
                let values = self.values(&tail, true);
                let narrowed =
                    Vec::from_iter(values.iter().copied().map(super::narrow::<Complex<R>>));
                Item::complex(Expr::constant(&narrowed, &tail), values)
            }
        }
    }

    fn arithmetic(&mut self, item: &Item<R>) -> Item<R> {
        let (choice, other) = (self.rng.u8(..4), self.partner(item));
        self.note(format_args!("arithmetic {choice} with {:?}", other.shape()));
        let (a, b) = if self.rng.bool() {
            (item, &other)
        } else {
            (&other, item)
        };
        let values = |function: fn(_, _) -> _| zip(&a.values, &b.values, function);
        match choice {
            0 => combined!(a, b, |a, b| a + b, values(|a, b| a + b)),
            1 => combined!(a, b, |a, b| a - b, values(|a, b| a - b)),
            2 => combined!(a, b, |a, b| a * b, values(|a, b| a * b)),
            _ => combined!(
                a,
                b,
                |a, b| a / (b + R::narrow(5.0)),
                values(|a, b| a / (b + 5.0))
            ),
        }
    }

    fn movement(&mut self, item: &Item<R>) -> Item<R> {
        let (choice, shape, values) = (self.rng.u8(..8), item.shape(), &item.values);
        let axis = self.rng.usize(..shape.len());
        let (signed, extent) = (axis as isize, shape[axis]);
        let (low, high) = (self.rng.usize(..extent), self.rng.usize(..4));
        self.note(format_args!(
            "move {choice} on axis {axis} with {low}, {high}"
        ));
        match choice {
            0 | 1 => alike!(
                item,
                |x| x.roll(signed, low as isize),
                along(values, axis, extent, |row, i| row
                    [(i + extent - low) % extent])
            ),
            2 => {
                let range = low / 2..(extent - high.min(extent - 1)).max(low / 2 + 1);
                alike!(
                    item,
                    |x| x.slice(signed, range.clone()),
                    values
                        .slice_axis(Axis(axis), range.clone().into())
                        .to_owned()
                )
            }
            3 => {
                let step = [-1, 2, -3, -1][high];
                alike!(
                    item,
                    |x| x.step_by(signed, step),
                    values
                        .slice_axis(Axis(axis), Slice::new(0, None, step))
                        .to_owned()
                )
            }
            4 => {
                let before = low % 3;
                let padded = along(values, axis, before + extent + high, |row, i| {
                    *row.get(i.wrapping_sub(before)).unwrap_or(&Complex64::ZERO)
                });
                alike!(item, |x| x.pad(signed, before, high), padded)
            }
            5 => {
                let mut order = Vec::from_iter(0..shape.len());
                self.rng.shuffle(&mut order);
                let signed = Vec::from_iter(order.iter().map(|&axis| axis as isize));
                alike!(
                    item,
                    |x| x.permuted(&signed),
                    values.clone().permuted_axes(order)
                )
            }
            6 => alike!(
                item,
                |x| x.index(signed, low),
                values.index_axis(Axis(axis), low).to_owned()
            ),
            _ => {
                let rest: usize = shape[axis..].iter().product();
                let factor = (1..=high * 3 + 1)
                    .rfind(|&factor| rest.is_multiple_of(factor))
                    .unwrap_or(1);
                let shape = [&shape[..axis], &[rest / factor, factor]].concat();
                alike!(
                    item,
                    |x| x.reshape(&shape),
                    model::from_vec(&shape, values.iter().copied().collect())
                )
            }
        }
    }

    fn axes(&mut self, rank: usize) -> (Vec<usize>, Vec<isize>) {
        let mut axes = Vec::from_iter(0..rank);
        if self.rng.u8(..3) == 0 {
            self.rng.shuffle(&mut axes);
        }
        axes.drain(..rank - self.rng.usize(1..=rank.min(3)));
        let signed = axes.iter().map(|&axis| axis as isize).collect();
        (axes, signed)
    }

    fn reduction(&mut self, item: &Item<R>) -> Item<R> {
        let rank = item.shape().len();
        let (choice, (mut axes, mut signed)) = (self.rng.u8(..3), self.axes(rank));
        if self.rng.bool() {
            (axes, signed) = (vec![0], vec![0]);
        }
        self.note(format_args!("reduction {choice} over {axes:?}"));
        let reduced = |function: fn(&[Complex64]) -> Complex64| {
            axes.iter().fold(item.values.clone(), |values, &axis| {
                along(&values, axis, 1, |row, _| function(row))
            })
        };
        let (real, kept) = (item.real_part().0, KeepDims(&signed[..]));
        match choice {
            0 => Item::real(
                real.max(kept),
                reduced(|row| row.iter().fold(f64::MIN, |most, x| x.re.max(most)).into()),
            ),
            1 => {
                let least =
                    reduced(|row| row.iter().fold(f64::MAX, |least, x| x.re.min(least)).into());
                let shape = Vec::from_iter(
                    (0..rank)
                        .filter(|axis| !axes.contains(axis))
                        .map(|axis| item.shape()[axis]),
                );
                Item::real(
                    real.min(&signed[..]),
                    model::from_vec(&shape, least.into_iter().collect()),
                )
            }
            _ => alike!(
                item,
                |x| x.mean(kept),
                reduced(|row| row.iter().sum::<Complex64>() / row.len() as f64)
            ),
        }
    }

    /// Some axes of `item`, with lengths that are mostly their extents.
    fn lengths(&mut self, item: &Item<R>) -> (Vec<(usize, usize)>, Vec<isize>) {
        let (mut axes, mut signed) = self.axes(item.shape().len());
        if axes.iter().any(|&axis| item.shape()[axis] > 700) {
            axes.truncate(1);
            signed.truncate(1);
        }
        let mut length = |axis: usize| match item.shape()[axis] {
            extent if extent > 700 || self.rng.u8(..4) == 0 => self.extent(),
            extent => extent,
        };
        (
            axes.into_iter().map(|axis| (axis, length(axis))).collect(),
            signed,
        )
    }

    fn described<K: Spectral>(
        &self,
        transform: Transform<K>,
        (lengths, axes): &(Vec<(usize, usize)>, Vec<isize>),
    ) -> Transform<K> {
        let lengths = Vec::from_iter(lengths.iter().map(|axis| axis.1));
        let transform = transform.axes(axes).lengths(lengths).norm(Norm::Ortho);
        match self.route {
            Some(route) => transform.route(route),
            None => transform,
        }
    }

    fn transform(&mut self, item: &Item<R>) -> Item<R> {
        let (kind, axes) = (self.rng.u8(..5), self.lengths(item));
        self.transform_as(kind, item, &axes)
    }

    fn transform_as(
        &mut self,
        kind: u8,
        item: &Item<R>,
        axes: &(Vec<(usize, usize)>, Vec<isize>),
    ) -> Item<R> {
        self.note(format_args!(
            "{} {:?}",
            ["fft", "ifft", "rfft", "irfft", "dct"][usize::from(kind)],
            axes.0
        ));
        let (&(last, n), others) = axes.0.split_last().unwrap();
        let all = |values: &Model, axes: &[(usize, usize)], sign| {
            axes.iter().fold(values.clone(), |values, &(axis, n)| {
                model::dft(&values, axis, n, n, sign)
            })
        };
        match (kind, &item.value) {
            (0, Value::Real(x)) => Item::complex(
                x.transform(&self.described(Fft::new(), axes)),
                all(&item.values, &axes.0, -1.0),
            ),
            (0, Value::Complex(z)) => Item::complex(
                z.transform(&self.described(Fft::new(), axes)),
                all(&item.values, &axes.0, -1.0),
            ),
            (1, _) => Item::complex(
                item.as_complex()
                    .transform(&self.described(Fft::inverse(), axes)),
                all(&item.values, &axes.0, 1.0),
            ),
            (2, _) => {
                let (x, values) = item.real_part();
                Item::complex(
                    x.transform(&self.described(Rfft::new(), axes)),
                    all(&model::dft(&values, last, n, n / 2 + 1, -1.0), others, -1.0),
                )
            }
            (3, _) => {
                let values = model::real_inverse(&all(&item.values, others, 1.0), last, n);
                Item::real(
                    item.as_complex()
                        .transform(&self.described(Irfft::new(), axes)),
                    values,
                )
            }
            _ => {
                let values = axes
                    .0
                    .iter()
                    .fold(item.values.clone(), |values, &(axis, n)| {
                        model::dct(&values, axis, n)
                    });
                alike!(
                    item,
                    |x| x.transform(&self.described(Dct::new(2), axes)),
                    values
                )
            }
        }
    }

    /// A transform, a formula, and the opposite transform.
    fn filter(&mut self, item: &Item<R>) -> Item<R> {
        let ((first, second), axes) = (
            [(0, 1), (1, 0), (2, 3)][self.rng.usize(..3)],
            self.lengths(item),
        );
        let spectrum = self.transform_as(first, item, &axes);
        let partner = self.partner(&spectrum);
        let mut product = combined!(
            spectrum,
            partner,
            |a, b| a * b,
            zip(&spectrum.values, &partner.values, |a, b| a * b)
        );
        if product.shape().len() != item.shape().len() {
            product = spectrum;
        }
        self.transform_as(second, &product, &axes)
    }
}
