//! Two shear layers roll up into vortices. It draws their vorticity into a PNG file, which is
//! `vorticity.png` unless you name another.
//!
//! This is the pseudo-spectral method for ∂ω/∂t + u·∇ω = ν∇²ω in a periodic square. Each time step is
//! one expression that updates the spectrum of ω in place, and only the picture leaves the device.

use std::error::Error;
use std::f32::consts::{PI, TAU};
use std::fs::File;

use cufft::expr::{self, Expr};
use cufft::fft::{Irfft, Rfft};
use cufft::{Complex32, Device};

const VISCOSITY: f32 = 1e-3;
const DURATION: f32 = 8.0;

/// The wavenumbers of half the spectrum of a square of side 2π.
struct Wavenumbers {
    x: Expr<f32>,
    y: Expr<f32>,
    squared: Expr<f32>,
    /// The modes that a product of two fields can't alias into.
    are_kept: Expr<bool>,
}

impl Wavenumbers {
    fn new(n: usize) -> Self {
        let x = Expr::<f32>::rfftfreq(n, 1.0 / n as f64);
        let y = Expr::<f32>::fftfreq(n, 1.0 / n as f64).insert_axis(1);
        let (squared, are_kept) = (&x * &x + &y * &y, x.maximum(y.abs()).less(n as f32 / 3.0));
        Self {
            x,
            y,
            squared,
            are_kept,
        }
    }

    /// The velocity, from the spectrum of the vorticity.
    fn velocity(&self, modes: &Expr<Complex32>) -> [Expr<f32>; 2] {
        let stream_function = modes * Complex32::I / self.squared.maximum(1.0);
        [
            field(&(&stream_function * &self.y)),
            field(&(-stream_function * &self.x)),
        ]
    }

    /// The spectrum of −u·∇ω.
    fn advection(&self, modes: &Expr<Complex32>) -> Expr<Complex32> {
        let [u, v] = self.velocity(modes);
        let slope = |k: &Expr<f32>| field(&(modes * Complex32::I * k));
        self.are_kept
            .select(-spectrum(&(u * slope(&self.x) + v * slope(&self.y))), 0.0)
    }

    /// Heun's method. Viscosity is a decay of each mode, which is applied exactly.
    fn step(&self, modes: &Expr<Complex32>, dt: &Expr<f32>) -> Expr<Complex32> {
        let decay = (-VISCOSITY * dt * &self.squared).exp();
        let change = self.advection(modes) * dt;
        let guess = (modes + &change) * &decay;
        (modes + change * 0.5) * &decay + self.advection(&guess) * dt * 0.5
    }
}

fn field(modes: &Expr<Complex32>) -> Expr<f32> {
    modes.transform(&Irfft::new().all_axes())
}

fn spectrum(field: &Expr<f32>) -> Expr<Complex32> {
    field.transform(&Rfft::new().all_axes())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("vorticity.png".into());
    let stream = Device::best()?.stream()?;
    let n = if stream.device().is_cuda() { 512 } else { 128 };
    let (k, steps) = (Wavenumbers::new(n), 4 * n);

    let x = Expr::<f32>::arange(n) * (TAU / n as f32);
    let layer = |height: f32| 4.0 * (-((x.insert_axis(1) - height) * 4.0).powi(2)).exp();
    let start = layer(0.5 * PI) - layer(1.5 * PI) + 0.05 * x.cos();
    let mut state = expr::build(&stream, (), &spectrum(&start))?.apply(())?;

    let (modes, dt) = (Expr::input(state.shape()), Expr::scalar());
    let mut advance = expr::build(&stream, &dt, &k.step(&modes, &dt).store_in(&modes))?;
    let ([u, v], vorticity) = (k.velocity(&modes), field(&modes));
    let (energy, enstrophy) = (
        (&u * &u + &v * &v).mean(..) * 0.5,
        (&vorticity * &vorticity).mean(..) * 0.5,
    );
    let shades = (&vorticity / vorticity.abs().max(..) * 127.5 + 127.5).cast::<u8>();
    let mut observe = expr::build(&stream, &modes, (&energy, &enstrophy, &shades))?;

    let (first_energy, first_enstrophy, _) = observe.apply(&state)?;
    for _ in 0..steps {
        advance.execute(DURATION / steps as f32, &mut state)?;
    }
    let (last_energy, last_enstrophy, shades) = observe.apply(&state)?;

    // Energy falls at 2ν times the enstrophy, which itself only falls.
    let number = |array| stream.download(array).map(|values: Vec<f32>| values[0]);
    let loss = number(&first_energy)? - number(&last_energy)?;
    let [least, most] = [number(&last_enstrophy)?, number(&first_enstrophy)?]
        .map(|z| 2.0 * VISCOSITY * z * DURATION);
    println!(
        "{steps} steps of {n}×{n} on {} lost an energy of {loss:.5}, within {least:.5} to {most:.5}",
        stream.device()
    );
    assert!(least < loss && loss < most);

    let mut encoder = png::Encoder::new(File::create(path)?, n as u32, n as u32);
    encoder.set_color(png::ColorType::Indexed);
    let colour = |shade| colorous::RED_BLUE.eval_rational(shade, 256).into_array();
    encoder.set_palette(Vec::from_iter((0..256).flat_map(colour)));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&stream.download(&shades)?)?;
    Ok(writer.finish()?)
}
