//! Real transforms in place, and jobs that share their scratch.

use cufft::fft::{ArrayLayout, Irfft, Rfft, Route, View};
use cufft::signal::{Convolution, Mode};
use cufft::{Complex32, Device, Error, Scratch, Stream};
use cufft_tests::{Group, Outcome, Suite, assert_refused, random, relative_error, tests, widen};

pub fn register(suite: &mut Suite) {
    suite.each_device(Group::Sanitizer, tests![small_arrays_go_there_and_back]);
    suite.each_device(
        Group::Default,
        tests![
            large_arrays_go_there_and_back,
            other_forms_are_refused,
            a_large_volume_needs_no_second_copy,
            jobs_share_their_scratch
        ],
    );
}

/// Holds the transform of the last `rank` axes in place to the one out of place, and then undoes it.
fn there_and_back(stream: &Stream, shape: &[usize], rank: usize, route: Option<Route>) -> Outcome {
    let (lengths, n) = (&shape[shape.len() - rank..], shape[shape.len() - 1]);
    let (mut forward, mut inverse) = (Rfft::new().lengths(lengths), Irfft::new().lengths(lengths));
    let (bins, pitch) = (forward.output_shape(shape)?, 2 * (n / 2 + 1));
    let mut parts = random::<f32>(1, 2 * bins.iter().product::<usize>());
    parts
        .chunks_mut(pitch)
        .for_each(|row| row[n..].fill(f32::NAN));
    let samples =
        |parts: &[f32]| Vec::from_iter(parts.chunks(pitch).flat_map(|row| &row[..n]).copied());
    let original = stream.upload(&samples(&parts))?;
    let expected = forward.apply(stream, View::new(&original, ArrayLayout::packed(shape)?)?)?;
    if let Some(route) = route {
        (forward, inverse) = (forward.route(route), inverse.route(route));
    }

    let mut buffer = stream.upload(&parts)?.into_cast::<Complex32>()?;
    forward
        .build_real_in_place::<f32>(stream, &ArrayLayout::packed(&bins)?)?
        .execute(&mut buffer)?;
    let error = relative_error(
        &stream.download(&buffer)?,
        &widen(&stream.download(&expected)?),
    );
    assert!(error < 1e-6, "{shape:?} forward: {error:e}");
    inverse.apply_real_in_place(stream, buffer.shaped_mut(&bins)?)?;
    let error = relative_error(
        &samples(&stream.download(&buffer.cast()?)?),
        &widen(&samples(&parts)),
    );
    assert!(error < 1e-6, "{shape:?} back: {error:e}");
    Ok(())
}

fn small_arrays_go_there_and_back(stream: &Stream) -> Outcome {
    let fused = stream.device().is_cuda().then_some(Route::Fused);
    for (shape, rank) in [(&[70, 100][..], 1), (&[5, 1], 1), (&[3, 6, 9], 2)] {
        there_and_back(stream, shape, rank, Some(Route::General))?;
        there_and_back(stream, shape, rank, fused)?;
    }
    Ok(())
}

fn large_arrays_go_there_and_back(stream: &Stream) -> Outcome {
    there_and_back(stream, &[3000, 1024], 1, None)?;
    there_and_back(stream, &[3, 600_000], 1, None)?;
    there_and_back(stream, &[2, 90, 100, 125], 3, None)?;
    if stream.device().is_cuda() {
        there_and_back(stream, &[300, 500, 512], 3, None)?;
    }
    Ok(())
}

fn other_forms_are_refused(stream: &Stream) -> Outcome {
    let mut buffer = stream.upload(&[Complex32::ONE; 24])?;
    let mut run = |job: Rfft| job.apply_real_in_place(stream, buffer.shaped_mut([4, 6])?);
    assert_refused!(run(Rfft::new().axis(0)), saying "must be the array's last");
    assert_refused!(run(Rfft::new().length(12)), saying "12 samples have 7 bins");
    assert_refused!(run(Rfft::new().lengths([5, 10])), saying "in place it is [4, 6]");
    assert_eq!(stream.download(&buffer)?, [Complex32::ONE; 24]);
    Ok(())
}

fn a_large_volume_needs_no_second_copy(stream: &Stream) -> Outcome {
    let bins = ArrayLayout::packed([1024, 1024, 513])?;
    for route in [None, Some(Route::General)] {
        let (mut forward, mut inverse) = (Rfft::new().all_axes(), Irfft::new().all_axes());
        if let Some(route) = route {
            (forward, inverse) = (forward.route(route), inverse.route(route));
        }
        let jobs = [
            forward.build_real_in_place::<f32>(stream, &bins)?,
            inverse.build_real_in_place(stream, &bins)?,
        ];
        for job in jobs {
            assert!(
                job.device_bytes() < 600 << 20,
                "{} bytes for\n{job}",
                job.device_bytes()
            );
        }
    }
    Ok(())
}

fn jobs_share_their_scratch(stream: &Stream) -> Outcome {
    let (shape, other_stream) = ([40, 50, 60], stream.device().stream()?);
    let blur = Convolution::new(&random::<f32>(1, 9 * 9 * 9))
        .filter_shape([9; 3])
        .mode(Mode::Same);
    let mut jobs = [
        blur.build(stream, shape)?,
        blur.correlate().build(&other_stream, shape)?,
    ];
    let (input, mut output) = (stream.upload(&random(2, 120_000))?, stream.zeros(120_000)?);
    let (scratch, mut sizes) = (Scratch::new(stream.device()), Vec::new());
    for job in &mut jobs {
        job.execute(&input, &mut output)?;
        let alone = stream.download(&output)?;
        job.share_scratch(&scratch)?;
        job.execute(&input, &mut output)?;
        assert_eq!(stream.download(&output)?, alone);
        sizes.push(scratch.bytes());
    }
    assert!(sizes[0] >= 120_000 * 4 && sizes[1] == sizes[0], "{sizes:?}");
    if stream.device().is_cuda() {
        assert_refused!(
            jobs[0].share_scratch(&Scratch::new(&Device::cpu())),
            Error::WrongDevice { .. }
        );
    }
    Ok(())
}
