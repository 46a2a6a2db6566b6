//! Jobs on data that is not in our buffers: host slices, ndarray and cudarc.

use std::cell::RefCell;

use anyhow::Result;
use cufft::fft::Fft;
use cufft::host::{self, Pipeline};
use cufft::signal::Stft;
use cufft::{Complex, Float, Operation, Scalar};
use cufft_tests::{Sample, relative_error};
use fastrand::Rng;
use ndarray::ArrayView2;

use super::{Size, length};
use crate::baseline::{address, driver_copy};
use crate::clock::Clock;
use crate::measure::Bench;
use crate::plain::{Baseline, Frames, Plain};
use crate::report::Row;

pub fn measure<R: Float + Sample>(bench: &Bench, rng: &mut Rng, size: Size) -> Result<Vec<Row>> {
    // The bus is slow enough to show on a smaller array, and a large one may have long rows.
    let (plain, elements) = (Plain::new::<R>(&bench.stream), size.elements().min(1 << 22));
    let n = length(rng, elements / 4)?;
    let shape = [elements / n, n];
    let baseline = plain.fft(&shape, false)?;
    let mut rows = from_the_host::<Complex<R>, _>(bench, "fft", &Fft::new(), shape, &baseline)?;
    #[cfg(feature = "cudarc")]
    rows.push(from_cudarc::<R>(bench, size, shape)?);

    let (n, signals) = (length(rng, 512)?, rng.usize(1..=4));
    let frames = Frames {
        signals,
        len: elements / signals,
        n,
        hop: n / 2,
        is_centered: true,
        is_complex: false,
    };
    let (power, baseline) = (
        Stft::new(n).hop(n / 2).power(),
        plain.spectrogram(frames, true)?,
    );
    let (name, shape) = (format!("power {n}"), [signals, frames.len]);
    rows.extend(from_the_host::<R, _>(
        bench, &name, &power, shape, &baseline,
    )?);
    Ok(rows)
}

/// The rival is `baseline` between the driver's copies.
fn from_the_host<T: Scalar + Sample, O: Operation<T, Output: Sample>>(
    bench: &Bench,
    name: &str,
    operation: &O,
    shape: [usize; 2],
    baseline: &Baseline,
) -> Result<Vec<Row>> {
    let stream = &bench.stream;
    let mut pipeline = Pipeline::builder(operation, shape).build(stream)?;
    let (there, back) = (
        bench.random::<T>(pipeline.input_len())?,
        stream.zeros::<O::Output>(pipeline.output_len())?,
    );
    let (input, mut expected) = (stream.download(&there)?, stream.download(&back)?);
    let blank = expected.clone();
    let [from, to] = [address(&there, stream)?, address(&back, stream)?];
    let bytes = [size_of_val(&input[..]), size_of_val(&blank[..])];
    // SAFETY: each array has the length of its side, and the stream is waited for.
    let round_trip = |result: *mut O::Output| unsafe {
        driver_copy(stream, input.as_ptr() as u64, from, bytes[0])?;
        baseline.run(from, to)?;
        driver_copy(stream, to, result as u64, bytes[1])?;
        Ok(stream.synchronize()?)
    };
    round_trip(expected.as_mut_ptr())?;
    let row = |way: &str, (ours_ms, baseline_ms), result: &[O::Output]| Row {
        case: format!("{name}, {shape:?} of {}, {way}", T::TYPE),
        ours_ms,
        baseline_ms,
        floor_ms: bench.floor(bytes[0] + bytes[1]),
        error: relative_error(result, &expected),
    };

    // Both write one vector, since where it lies can change the time of a download by a fifth.
    let output = RefCell::new(blank.clone());
    let race = |way, ours: &mut dyn FnMut(&mut [O::Output]) -> cufft::Result<()>| -> Result<_> {
        let times = stream.time_host_pair(
            || Ok(ours(&mut output.borrow_mut())?),
            || round_trip(output.borrow_mut().as_mut_ptr()),
        )?;
        let mut result = blank.clone();
        ours(&mut result)?;
        Ok(row(way, times, &result))
    };
    let slices = race("host slices", &mut |output| {
        host::run_into(stream, operation, shape, &input, output)
    })?;
    let prepared = race("pipeline", &mut |output| pipeline.execute(&input, output))?;

    // This one returns a new array, so its rival does too.
    let view = ArrayView2::from_shape(shape, &input)?;
    let ours = || host::run_array(stream, operation, &view);
    let raw = || round_trip(Vec::with_capacity(back.len()).as_mut_ptr());
    let times = stream.time_host_pair(|| Ok(ours().map(drop)?), raw)?;
    Ok(vec![
        slices,
        prepared,
        row("ndarray", times, &ours()?.into_raw_vec_and_offset().0),
    ])
}

#[cfg(feature = "cudarc")]
fn from_cudarc<R: Float + Sample>(bench: &Bench, size: Size, shape: [usize; 2]) -> Result<Row> {
    use cufft::runtime::Interleaved;

    let home = cudarc::driver::CudaContext::new(0)?.default_stream();
    let (stream, len) = (&cufft::Stream::from_cudarc(&home)?, shape[0] * shape[1]);
    let (input, theirs) = (
        bench.random::<Complex<R>>(len)?,
        stream.zeros::<Complex<R>>(len)?,
    );
    let [from, to] = [address(&input, stream)?, address(&theirs, stream)?];
    let parts = home.clone_htod(&stream.download(&input.cast::<u8>()?)?)?;
    let mut result = parts.clone();
    // SAFETY: the bytes hold this many reals, and any bits are a real.
    let views = unsafe {
        (
            parts.transmute::<R>(2 * len),
            result.transmute_mut::<R>(2 * len),
        )
    };
    let (parts, mut result) = views.0.zip(views.1).expect("they are long enough");
    let mut prepared = Fft::new().build::<Complex<R>>(stream, shape)?;
    let baseline = Plain::new::<R>(stream).fft(&shape, false)?;
    let (ours_ms, baseline_ms) = size.race(
        stream,
        || Ok(prepared.execute(&Interleaved(&parts), &mut Interleaved(&mut result))?),
        // SAFETY: the baseline was made for these arrays.
        || unsafe { baseline.run(from, to) },
    )?;
    Ok(Row {
        case: format!("fft, {shape:?} of Complex<{}>, cudarc", R::TYPE),
        ours_ms,
        baseline_ms,
        floor_ms: bench.floor(4 * len * size_of::<R>()),
        error: relative_error(
            &stream.download(&Interleaved(&result))?,
            &stream.download(&theirs)?,
        ),
    })
}
