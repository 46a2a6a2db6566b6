//! Finds how far each frame of a stack has drifted from a reference image, and checks the answer.
//!
//! A shift turns the phase of each bin. With the magnitudes divided out, the cross-spectrum is the
//! transform of one bright point, at that shift.

use cufft::expr::{self, Expr};
use cufft::fft::{FftShift, Irfft, Rfft};
use cufft::{Device, Result};

const HEIGHT: usize = 96;
const WIDTH: usize = 128;

/// How far the scene has moved down and to the right in each frame.
const DRIFTS: [[isize; 2]; 4] = [[0, 0], [3, -7], [-20, 11], [14, 30]];

/// A window onto an endless scene that looks like noise.
fn photograph([down, right]: [isize; 2]) -> impl Iterator<Item = u8> {
    (0..HEIGHT * WIDTH).map(move |pixel| {
        let (y, x) = (
            (pixel / WIDTH) as isize - down,
            (pixel % WIDTH) as isize - right,
        );
        (((y as f64 * 78.233 + x as f64 * 12.9898).sin() * 43758.5453)
            .fract()
            .abs()
            * 256.0) as u8
    })
}

fn main() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let reference = Expr::<u8>::input([HEIGHT, WIDTH]);
    let frames = Expr::<u8>::input([DRIFTS.len(), HEIGHT, WIDTH]);
    let rfft2 = Rfft::new().axes([-2, -1]);
    let cross = frames.transform(&rfft2) * reference.transform(&rfft2).conj();
    // An empty bin has no phase, and must not become NaN.
    let peaks = (&cross / (cross.abs() + 1e-12)).transform(&Irfft::new().axes([-2, -1]));
    let peaks = peaks.transform(&FftShift::new().axes([-2, -1]));
    let outputs = (&peaks.argmax([-2, -1]), &peaks.max([-2, -1]));
    let mut locate = expr::build(&stream, (&frames, &reference), outputs)?;

    let frames = stream.upload(&Vec::from_iter(DRIFTS.into_iter().flat_map(photograph)))?;
    let reference = stream.upload(&Vec::from_iter(photograph([0, 0])))?;
    let (pixels, heights) = locate.apply((&frames, &reference))?;
    let (pixels, heights) = (stream.download(&pixels)?, stream.download(&heights)?);
    for ((pixel, height), drift) in pixels.into_iter().zip(heights).zip(DRIFTS) {
        let (pixel, offset) = (pixel as usize, |at: usize, size: usize| {
            at as isize - (size / 2) as isize
        });
        let found = [offset(pixel / WIDTH, HEIGHT), offset(pixel % WIDTH, WIDTH)];
        println!("moved by {found:?}, with a peak of {height:.2}");
        assert_eq!(found, drift);
    }
    Ok(())
}
