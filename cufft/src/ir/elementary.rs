//! The elementary functions of real and complex nodes.
//!
//! Those of complex numbers are formulas in the real ones, so both devices share them. Their
//! selections give C99's results for zeros, infinities and NaNs, which are NumPy's.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::{Function, Node};

const INFINITY: f64 = f64::INFINITY;

impl Node {
    pub(crate) fn is_nan(&self) -> Self {
        self.equals(self).not()
    }

    pub(crate) fn is_finite(&self) -> Self {
        match self.element().is_complex() {
            true => self.real().is_finite().and(self.imaginary().is_finite()),
            false => self.magnitude().less(INFINITY),
        }
    }

    /// `function` of a real node, or else `complex` of its two parts.
    fn elementary(&self, function: Function, complex: impl FnOnce(Self, Self) -> Self) -> Self {
        match self.element().is_complex() {
            true => complex(self.real(), self.imaginary()),
            false => self.unary(function),
        }
    }

    pub(crate) fn exp(&self) -> Self {
        self.elementary(Function::Exp, |x, y| {
            let (size, turn) = (x.exp(), y.cis());
            // An infinite `x` decides the real part, even where `y` has no angle.
            let has_no_angle = x.magnitude().equals(INFINITY).and(y.is_finite().not());
            let re = has_no_angle.select(size.clone(), &size * turn.real());
            re.with_imaginary(product(
                &size,
                &turn.imaginary(),
                x.equals(-INFINITY).max(y.equals(0)),
            ))
        })
    }

    pub(crate) fn ln(&self) -> Self {
        self.elementary(Function::Ln, |_, _| {
            self.magnitude().ln().with_imaginary(self.phase())
        })
    }

    pub(crate) fn log2(&self) -> Self {
        self.elementary(Function::Log2, |_, _| self.ln() * LOG2_E)
    }

    pub(crate) fn log10(&self) -> Self {
        self.elementary(Function::Log10, |_, _| self.ln() * LOG10_E)
    }

    pub(crate) fn sqrt(&self) -> Self {
        self.elementary(Function::Sqrt, |x, y| {
            // The larger part of the result, and the smaller.
            let large = (x.magnitude() * 0.5 + (self * 0.5).magnitude()).sqrt();
            let small = large
                .equals(0)
                .select(large.clone(), y.magnitude() / (&large + &large));
            let is_infinite = y.magnitude().equals(INFINITY);
            let (large, small) = (
                is_infinite.select(y.magnitude(), large),
                is_infinite.select(y.magnitude(), small),
            );
            let is_negative = x.less(0);
            let im = is_negative
                .select(large.clone(), &small)
                .binary(Function::CopySign, y);
            is_negative.select(small, large).with_imaginary(im)
        })
    }

    pub(crate) fn sin(&self) -> Self {
        self.elementary(Function::Sin, |x, y| {
            let (turn, sinh, cosh) = (x.cis(), y.unary(Function::Sinh), y.unary(Function::Cosh));
            let im = with_angle(&sinh, &turn.real(), &x, &y);
            product(&cosh, &turn.imaginary(), x.equals(0)).with_imaginary(im)
        })
    }

    pub(crate) fn cos(&self) -> Self {
        self.elementary(Function::Cos, |x, y| {
            let (turn, sinh, cosh) = (x.cis(), y.unary(Function::Sinh), y.unary(Function::Cosh));
            let im = product(&sinh, &turn.imaginary(), x.equals(0).max(y.equals(0)));
            let is_infinite = y.magnitude().equals(INFINITY).and(x.is_finite().not());
            is_infinite
                .select(cosh.clone(), cosh * turn.real())
                .with_imaginary(-im)
        })
    }

    /// `self` to the power of `exponent`, which is real.
    pub(crate) fn powf(&self, exponent: &Self) -> Self {
        if !self.element().is_complex() {
            return self.binary(Function::Pow, exponent);
        }
        let general = (self.ln() * exponent).exp();
        let of_zero = Self::zeros(&[], exponent.element()).less(exponent);
        let of_zero = of_zero.select(Self::zeros(&[], self.element()), &general * f64::NAN);
        let power = self.equals(0).select(of_zero, general);
        exponent
            .equals(0)
            .select(Self::literal(1.0, self.element()), power)
    }

    /// `self` to a whole power, by repeated squaring.
    pub(crate) fn powi(&self, exponent: i32) -> Self {
        let one = Self::full(self.shape(), 1.0, self.element().real());
        let count = exponent.unsigned_abs();
        let Some(top) = count.checked_ilog2() else {
            return one.cast(self.element());
        };
        let power = (0..top)
            .rev()
            .fold(self.clone(), |power, bit| match count >> bit & 1 {
                0 => &power * &power,
                _ => &power * &power * self,
            });
        if exponent < 0 { one / power } else { power }
    }
}

/// `a·b`, which is zero where `is_zero`, even if one of them is not finite.
fn product(a: &Node, b: &Node, is_zero: Node) -> Node {
    let product = a * b;
    is_zero
        .and(product.is_nan())
        .select(Node::zeros(&[], a.element()), product)
}

/// `sinh·cosine`, for the sine of `x + iy`. Where `x` has no angle, a `sinh` of zero or infinity stays.
fn with_angle(sinh: &Node, cosine: &Node, x: &Node, y: &Node) -> Node {
    let stays = y.equals(0).max(y.magnitude().equals(INFINITY));
    stays
        .and(x.is_finite().not())
        .select(sinh.clone(), sinh * cosine)
}
