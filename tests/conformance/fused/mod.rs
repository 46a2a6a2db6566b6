//! The array level's fused route, forced, against the CPU device in f64.

mod case;
mod long;

use cufft::fft::kind::{Accepts, Spectral};
use cufft::fft::{ArrayLayout, Dct, Fft, Irfft, Norm, Rfft, Route, Transform};
use cufft::{Complex32, Device, Error, Scalar, Stream};
use cufft_tests::{
    Group, Outcome, Sample, Suite, assert_close, assert_refused, poisoned, random, tests,
};

use self::case::{Case, FOURIER, Kind, in_parallel, in_processes};

pub fn register(suite: &mut Suite) {
    long::register(suite);
    suite.gpu(
        Group::Sanitizer,
        tests![each_algorithm_matches, each_kind_of_sweep_matches],
    );
    suite.gpu(
        Group::Default,
        tests![
            cosine_and_sine_transforms_match,
            seeded_shapes_match,
            batches_of_large_planes_match,
            a_nan_stays_in_its_row,
            real_rows_at_an_odd_offset_match,
            in_place_matches_and_replays_in_a_graph,
            the_route_depends_on_the_size,
        ],
    );
    suite.gpu(
        Group::Long,
        tests![
            short_and_seeded_lengths_match,
            a_batch_larger_than_the_scratch_matches,
            the_error_is_at_most_twice_that_of_cufft,
        ],
    );
}

/// Whether it has an H100's shared memory and clusters, which `tests/other_card.c` takes away.
fn has_clusters(stream: &Stream) -> cufft::Result<bool> {
    let is_itself = std::env::var_os("CUFFT_TEST_CARD").is_none();
    Ok(is_itself && matches!(stream.device().compute_capability()?, (9 | 10, _)))
}

/// Log-uniform lengths above 128, as far as every kind fits this device.
fn seeded_lengths(stream: &Stream, seed: u64, count: usize) -> cufft::Result<Vec<usize>> {
    let longest: f64 = if has_clusters(stream)? {
        5000.0
    } else {
        1800.0
    };
    let mut generator = fastrand::Rng::with_seed(seed);
    let length = |_| (129.0 * (longest / 129.0).powf(generator.f64())) as usize;
    Ok((0..count).map(length).collect())
}

fn in_both_precisions(kinds: &[Kind], lengths: &[usize]) -> Vec<Case> {
    let mut cases = Vec::new();
    for &length in lengths {
        for &kind in kinds {
            cases.extend([false, true].map(|is_double| Case::rows(kind, is_double, length)));
        }
    }
    cases
}

fn each_algorithm_matches(stream: &Stream) -> Outcome {
    // One butterfly, mixed radix, Rader alone and with other factors, and Bluestein.
    let lengths = [17, 360, 127, 6 * 73, 479];
    let mut cases = Vec::from_iter(lengths.map(|length| Case::rows(Kind::Fft, false, length)));
    cases.push(Case::rows(Kind::Ifft, true, 1009));
    // These take a cluster. Where there is none, or too small a one, they must be refused.
    for length in [32768, 16007, 131_072] {
        let forced = Fft::inverse().route(Route::Fused);
        match forced.build::<Complex32>(stream, [3, length]) {
            Err(Error::Unsupported { .. }) if !has_clusters(stream)? => {}
            built => cases.push(built.map(|_| Case::rows(Kind::Ifft, false, length))?),
        }
    }
    in_parallel(stream, cases, Case::check)
}

fn each_kind_of_sweep_matches(stream: &Stream) -> Outcome {
    let cases = vec![
        Case::rows(Kind::Rfft, false, 400),
        Case::rows(Kind::Irfft, false, 1024),
        Case::rows(Kind::Rfft, true, 255),
        Case::rows(Kind::Dct(2), false, 1024),
        Case::rows(Kind::Dst(3), true, 90),
        Case::new(Kind::Fft, false, &[3, 96, 37], &[1]),
        Case::new(Kind::Ifft, false, &[5, 64, 64], &[1, 2]),
        Case::new(Kind::Irfft, false, &[2, 12, 10, 30], &[1, 2, 3]),
        Case::rows(Kind::Rfft, false, 12),
        Case::rows(Kind::FftOfReals, false, 250),
    ];
    in_parallel(stream, cases, Case::check)
}

fn cosine_and_sine_transforms_match(stream: &Stream) -> Outcome {
    let mut cases = Vec::new();
    for kind in (1..=4).flat_map(|variant| [Kind::Dct(variant), Kind::Dst(variant)]) {
        let norm = Norm::Ortho;
        cases.push(Case::rows(kind, false, 256));
        cases.push(Case {
            norm,
            ..Case::new(kind, true, &[45, 7], &[0])
        });
    }
    in_parallel(stream, cases, Case::check)
}

fn seeded_shapes_match(stream: &Stream) -> Outcome {
    let mut generator = fastrand::Rng::with_seed(6);
    let kinds = [&FOURIER[..], &[Kind::Dct(2), Kind::Dst(4)]].concat();
    let case = |number: usize| {
        let rank = generator.usize(1..=4);
        let largest = [600, 90, 30, 14][rank - 1];
        let shape: Vec<_> = (0..rank).map(|_| generator.usize(1..largest)).collect();
        let mut axes: Vec<_> = (0..rank).collect();
        generator.shuffle(&mut axes);
        axes.truncate(generator.usize(1..=rank));
        let mut case = Case::new(kinds[number % kinds.len()], generator.bool(), &shape, &axes);
        case.norm = [Norm::Backward, Norm::Ortho, Norm::Forward][generator.usize(..3)];
        if generator.bool() {
            case.lengths.fill_with(|| generator.usize(1..largest));
        }
        case
    };
    in_parallel(stream, (0..36).map(case).collect(), Case::check)
}

/// Compares the two routes on a batch that would keep the CPU too long.
fn check_planes<T: Scalar + Sample, K: Spectral + Clone + Accepts<T, Output: Sample>>(
    stream: &Stream,
    transform: Transform<K>,
    shape: [usize; 3],
) -> Outcome {
    let input = stream.upload(&random::<T>(4, shape.iter().product()))?;
    let run = |route| {
        let mut prepared = transform
            .clone()
            .axes([1, 2])
            .route(route)
            .build(stream, shape)?;
        let mut output = poisoned(stream, prepared.output_len())?;
        (0..2).try_for_each(|_| prepared.execute(&input, &mut output))?;
        stream.download(&output)
    };
    assert_close(
        &run(Route::Fused)?,
        &run(Route::General)?,
        shape[1] * shape[2],
    );
    Ok(())
}

/// These overflow the cache, so that one kernel takes both axes through it.
fn batches_of_large_planes_match(stream: &Stream) -> Outcome {
    check_planes::<Complex32, _>(stream, Fft::inverse(), [41, 360, 256])?;
    check_planes::<f32, _>(stream, Fft::new(), [41, 360, 256])?;
    check_planes::<f64, _>(stream, Rfft::new(), [5, 1024, 1024])?;
    check_planes::<Complex32, _>(stream, Irfft::new(), [27, 512, 257])
}

fn a_batch_larger_than_the_scratch_matches(stream: &Stream) -> Outcome {
    check_planes::<Complex32, _>(stream, Irfft::new(), [259, 512, 257])
}

fn a_nan_stays_in_its_row(stream: &Stream) -> Outcome {
    for length in [255, 400] {
        let mut rfft = Rfft::new().route(Route::Fused).build(stream, [9, length])?;
        let mut samples = random::<f32>(1, 9 * length);
        let mut output = poisoned(stream, rfft.output_len())?;
        rfft.execute(&stream.upload(&samples)?, &mut output)?;
        let clean = stream.download(&output)?;
        samples[3] = f32::NAN;
        rfft.execute(&stream.upload(&samples)?, &mut output)?;
        let (bins, spoiled) = (length / 2 + 1, stream.download(&output)?);
        assert!(spoiled[0].is_nan());
        assert_eq!(spoiled[bins..], clean[bins..]);
    }
    Ok(())
}

fn real_rows_at_an_odd_offset_match(stream: &Stream) -> Outcome {
    let samples = random::<f32>(2, 1 + 7 * 400);
    let input = stream.upload(&samples)?;
    let mut rfft = Rfft::new().route(Route::Fused).build(stream, [7, 400])?;
    let mut irfft = Irfft::new().route(Route::Fused).build(stream, [7, 201])?;
    let (mut bins, mut output) = (poisoned(stream, 7 * 201)?, poisoned(stream, samples.len())?);
    rfft.execute(&input.slice(1..)?, &mut bins)?;
    irfft.execute(&bins, &mut output.slice_mut(1..)?)?;
    let output: Vec<f32> = stream.download(&output)?;
    assert!(output[0].is_nan());
    assert_close(&output[1..], &samples[1..], 400);

    let mut dct = Dct::new(2).route(Route::Fused).build(stream, [7, 400])?;
    let (mut shifted, mut aligned) = (poisoned(stream, 2800)?, poisoned::<f32>(stream, 2800)?);
    dct.execute(&input.slice(1..)?, &mut shifted)?;
    dct.execute(&stream.upload(&samples[1..])?, &mut aligned)?;
    assert_close(
        &stream.download(&shifted)?,
        &stream.download(&aligned)?,
        400,
    );
    Ok(())
}

fn in_place_matches_and_replays_in_a_graph(stream: &Stream) -> Outcome {
    let (shape, cpu) = ([40, 360, 256], Device::cpu().stream()?);
    let (layout, fft) = (ArrayLayout::packed(shape)?, Fft::new().axes([1, 2]));
    let values = random::<Complex32>(3, layout.buffer_len());
    let mut expected = cpu.upload(&values)?;
    fft.build_in_place(&cpu, &layout)?.execute(&mut expected)?;

    let mut prepared = fft.route(Route::Fused).build_in_place(stream, &layout)?;
    let mut array = stream.upload(&values)?;
    let mut graph = stream.capture(|| prepared.execute(&mut array))?;
    for _ in 0..2 {
        stream.upload_into(&values, &mut array)?;
        graph.launch()?;
        assert_close(
            &stream.download(&array)?,
            &cpu.download(&expected)?,
            360 * 256,
        );
    }
    Ok(())
}

fn the_route_depends_on_the_size(stream: &Stream) -> Outcome {
    let route = |shape| Ok::<_, Error>(Fft::inverse().build::<Complex32>(stream, shape)?.route());
    assert_eq!(route([4, 1024])?, Route::General);
    assert_eq!(route([16384, 1024])?, Route::Fused);
    assert_eq!(route([4, 1 << 22])?, Route::Fused);
    let cosine =
        |shape, axis| Ok::<_, Error>(Dct::new(1).axis(axis).build::<f32>(stream, shape)?.route());
    assert_eq!(cosine([4, 1024], 1)?, Route::General);
    assert_eq!(cosine([256, 1024], 1)?, Route::Fused);
    assert_eq!(cosine([8000, 9], 0)?, Route::General);
    let forced = Fft::new().route(Route::Fused);
    assert_refused!(
        forced.build::<Complex32>(stream, [(1 << 31) + 11]),
        Error::Unsupported { .. }
    );
    Ok(())
}

fn short_and_seeded_lengths_match(stream: &Stream) -> Outcome {
    let mut cases = in_both_precisions(&FOURIER[..2], &Vec::from_iter(1..=128));
    for length in 1..=64 {
        cases.push(Case::rows(Kind::Rfft, length % 4 < 2, length));
        cases.push(Case::rows(Kind::Irfft, length % 4 >= 2, length));
    }
    cases.extend(in_both_precisions(
        &FOURIER,
        &seeded_lengths(stream, 1, 12)?,
    ));
    cases.extend(in_both_precisions(
        &FOURIER[..2],
        &[1024, 1178, 1009, 1616, 1097],
    ));
    if has_clusters(stream)? {
        cases.extend(in_both_precisions(
            &FOURIER[..2],
            &[4099, 8191, 16007, 30000, 32768],
        ));
    }
    in_processes(stream, "gpu::fused::short_and_seeded_lengths_match", cases)
}

fn the_error_is_at_most_twice_that_of_cufft(stream: &Stream) -> Outcome {
    let lengths = [
        vec![16, 61, 127, 1009, 1024, 250_007, 360_000, 1 << 19],
        seeded_lengths(stream, 2, 8)?,
    ]
    .concat();
    let cases = in_both_precisions(&[Kind::Fft, Kind::Irfft], &lengths);
    in_parallel(stream, cases, |case, stream| {
        let (ours, theirs) = (
            case.error(stream, Route::Fused)?,
            case.error(stream, Route::General)?,
        );
        assert!(
            ours <= 2.0 * theirs.max(1.0),
            "{case:?}: {ours} ε against {theirs} ε"
        );
        Ok(())
    })
}
