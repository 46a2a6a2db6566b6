//! Solves Poisson's equation, ∇²u = f, in a periodic box, and checks the answer.
//!
//! The Laplacian multiplies each Fourier mode by −|k|², so solving is a division.

use std::f64::consts::TAU;

use cufft::expr::{self, Expr};
use cufft::fft::{Irfft, Rfft};
use cufft::{Device, Result};

/// Points along each side of the unit cube.
const SHAPE: [usize; 3] = [48, 64, 45];

/// The sum over the three axes of `term(axis)`, which is a row along that axis.
fn over_axes(term: impl Fn(usize) -> Expr<f64>) -> Expr<f64> {
    term(0).insert_axis(1).insert_axis(2) + term(1).insert_axis(1) + term(2)
}

fn solve(source: &Expr<f64>) -> Expr<f64> {
    let k_squared = over_axes(|axis| {
        let (n, spacing) = (SHAPE[axis], 1.0 / SHAPE[axis] as f64);
        let cycles = if axis == 2 {
            Expr::rfftfreq(n, spacing)
        } else {
            Expr::<f64>::fftfreq(n, spacing)
        };
        (TAU * cycles).powi(2)
    });
    // The equation leaves the mean open. This makes it zero.
    let green = k_squared.equal(0.0).select(0.0, -1.0 / &k_squared);
    (source.transform(&Rfft::new().all_axes()) * green).transform(&Irfft::new().lengths(SHAPE))
}

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let angle = |axis: usize| Expr::<f64>::arange(SHAPE[axis]) * (TAU / SHAPE[axis] as f64);
    let exact = over_axes(|axis| angle(axis).sin()).exp();
    let laplacian =
        over_axes(|axis| angle(axis).cos().powi(2) - angle(axis).sin()) * (TAU * TAU) * &exact;
    let source = expr::build(&stream, (), &laplacian)?.apply(())?;

    let f = Expr::input(SHAPE);
    let mut solver = expr::build(&stream, &f, &solve(&f))?;
    println!("{solver}");
    let found = solver.apply(&source)?;

    let u = Expr::<f64>::input(SHAPE);
    let largest_error = (&u + exact.mean(..) - &exact).abs().max(..);
    let error = stream.download(&expr::build(&stream, &u, &largest_error)?.apply(&found)?)?[0];
    println!(
        "solved {SHAPE:?} on {}; the largest error is {error:.1e}",
        stream.device()
    );
    assert!(error < 1e-11);
    Ok(())
}
