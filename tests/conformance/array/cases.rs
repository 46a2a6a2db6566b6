//! Small inputs on which cuFFT, or wrappers of it, differ from NumPy.

use cufft::fft::{self, Array, ArrayLayout, Dct, Fft, Irfft, Norm, Rfft, Route, View};
use cufft::{Complex, Complex32, Complex64, Stream};
use cufft_tests::{
    Group, Outcome, Sample, Suite, assert_close, assert_refused, dft, random, tests, widen,
};
use half::f16;

pub fn register(suite: &mut Suite) {
    let small = tests![
        a_misaligned_row,
        empty_batches_and_empty_rows,
        a_transposed_copy_with_ragged_edges
    ];
    suite.each_device(Group::Sanitizer, small);
    let others = tests![
        an_odd_length_round_trips_only_when_given,
        irfft2_keeps_its_input,
        in_place_along_the_first_axis,
        column_major_and_broadcast_views,
        views_select_as_numpy_does,
        irfft_of_one_bin,
        a_complex_dct_takes_the_most_axes,
        half_precision_does_not_overflow,
        irfft_ignores_imaginary_dc_and_nyquist,
        odd_rows_are_independent,
        even_rows_are_independent,
        strided_rows_are_independent,
        each_function_has_its_default_axes,
        tiny_inputs_do_not_underflow,
        orthogonalize_is_apart_from_the_norm,
    ];
    suite.each_device(Group::Default, others);
    suite.cpu(Group::Default, tests![frequencies_and_fast_lengths]);
}

fn complex<const N: usize>(parts: [(f64, f64); N]) -> [Complex64; N] {
    parts.map(|(re, im)| Complex64::new(re, im))
}

fn an_odd_length_round_trips_only_when_given(stream: &Stream) -> Outcome {
    let bins = fft::rfft(stream, &stream.upload(&[1.0_f32, 2.0, 3.0])?)?;
    let three = Irfft::new().length(3).apply(stream, &bins)?;
    assert_close(&stream.download(&three)?, &[1.0, 2.0, 3.0], 3);
    assert_close(
        &stream.download(&fft::irfft(stream, &bins)?)?,
        &[2.25, 3.75],
        3,
    );
    Ok(())
}

fn irfft2_keeps_its_input(stream: &Stream) -> Outcome {
    let ones = stream.upload(&[Complex32::ONE; 4])?;
    let image = Irfft::new()
        .lengths([2, 2])
        .apply(stream, ones.shaped([2, 2])?)?;
    assert_eq!(stream.download(&image)?, [1.0, 0.0, 0.0, 0.0]);
    assert_eq!(stream.download(&ones)?, [Complex32::ONE; 4]);
    Ok(())
}

fn in_place_along_the_first_axis(stream: &Stream) -> Outcome {
    let mut ones = stream.upload(&[Complex32::ONE; 4])?;
    Fft::new()
        .axis(0)
        .apply_in_place(stream, ones.shaped_mut([2, 2])?)?;
    assert_close(&stream.download(&ones)?, &[2.0, 2.0, 0.0, 0.0], 2);
    Ok(())
}

fn a_misaligned_row(stream: &Stream) -> Outcome {
    let matrix = stream.upload(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0_f64])?;
    let expected = complex([(12.0, 0.0), (-1.5, 0.75_f64.sqrt())]);
    let mut bins = fft::rfft(stream, matrix.shaped([2, 3])?.index(0, 1)?)?;
    assert_close(&stream.download(&bins)?, &expected, 3);
    stream.fill_zeros(&mut bins)?;
    Rfft::new()
        .build(stream, [3])?
        .execute(&matrix.slice(3..)?, &mut bins)?;
    assert_close(&stream.download(&bins)?, &expected, 3);
    Ok(())
}

fn column_major_and_broadcast_views(stream: &Stream) -> Outcome {
    let columns = stream.upload(&[0.0, 4.0, 1.0, 5.0, 2.0, 6.0, 3.0, 7.0_f32])?;
    let bins = fft::rfft(
        stream,
        View::new(&columns, ArrayLayout::column_major([2, 4])?)?,
    )?;
    let [first, second] = [6.0, 22.0].map(|dc| complex([(dc, 0.0), (-2.0, 2.0), (-2.0, 0.0)]));
    assert_close(&stream.download(&bins)?, &[first, second].concat(), 4);
    let row = stream.upload(&[0.0, 1.0, 2.0, 3.0_f32])?;
    let bins = fft::rfft(stream, row.shaped([4])?.broadcast([2, 4])?)?;
    assert_close(&stream.download(&bins)?, &[first, first].concat(), 4);
    Ok(())
}

fn views_select_as_numpy_does(stream: &Stream) -> Outcome {
    let cube = stream.upload(&Vec::from_iter((0..24_u8).map(f32::from)))?;
    let cube = cube.shaped([2, 3, 4])?;
    let copy = |view: View<f32>| stream.download(&view.to_array(stream)?);
    let part = cube.clone().slice(1, 1..)?.step_by(-1, -3)?.index(0, 1)?;
    assert_eq!(copy(part.clone())?, [19.0, 16.0, 23.0, 20.0]);
    assert_eq!(copy(part.transposed())?, [19.0, 23.0, 16.0, 20.0]);
    let part = cube.permuted([-1, 0, 1])?.slice(0, ..=1)?.index(2, 2)?;
    assert_eq!(copy(part)?, [8.0, 20.0, 9.0, 21.0]);
    Ok(())
}

fn a_transposed_copy_with_ragged_edges(stream: &Stream) -> Outcome {
    let values = random::<Complex64>(1, 37 * 41);
    let turned = stream
        .upload(&values)?
        .shaped([37, 41])?
        .transposed()
        .to_array(stream)?;
    let expected = (0..37 * 41).map(|i| values[i % 37 * 41 + i / 37]);
    assert_eq!(stream.download(&turned)?, Vec::from_iter(expected));
    Ok(())
}

fn empty_batches_and_empty_rows(stream: &Stream) -> Outcome {
    let nothing = stream.zeros::<f32>(0)?;
    assert_eq!(fft::rfft(stream, nothing.shaped([0, 16])?)?.shape(), [0, 9]);
    assert_refused!(fft::rfft(stream, nothing.shaped([4, 0])?), saying "0 along axis 1");
    let padded = Rfft::new()
        .length(2)
        .apply(stream, nothing.shaped([4, 0])?)?;
    assert_eq!(stream.download(&padded)?, [Complex32::ZERO; 8]);
    let padded = Dct::new(2)
        .lengths([2, 3])
        .apply(stream, nothing.shaped([4, 0])?)?;
    assert_eq!(stream.download(&padded)?, [0.0; 6]);
    Ok(())
}

fn a_complex_dct_takes_the_most_axes(stream: &Stream) -> Outcome {
    let (samples, dct) = (
        stream.upload(&random::<Complex64>(1, 4))?,
        fft::Dct::new(2).axis(0),
    );
    let shape = [&[4][..], &[1; fft::MAX_RANK - 1]].concat();
    let expected = stream.download(&dct.apply(stream, &samples)?)?;
    assert_close(
        &stream.download(&dct.apply(stream, samples.shaped(shape)?)?)?,
        &expected,
        4,
    );
    Ok(())
}

fn irfft_of_one_bin(stream: &Stream) -> Outcome {
    let five = stream.upload(&[Complex32::from(5.0)])?;
    assert_eq!(
        stream.download(&Irfft::new().length(1).apply(stream, &five)?)?,
        [5.0]
    );
    assert_refused!(fft::irfft(stream, &five), saying "transform length");
    Ok(())
}

fn half_precision_does_not_overflow(stream: &Stream) -> Outcome {
    let ones = stream.upload(&vec![f16::ONE; 256 * 256])?;
    let bins = Rfft::new()
        .all_axes()
        .norm(Norm::Ortho)
        .apply(stream, ones.shaped([256, 256])?)?;
    let mut expected = vec![0.0; 256 * 129];
    expected[0] = 256.0;
    assert_close::<Complex<f16>>(&stream.download(&bins)?, &expected, 1);
    Ok(())
}

fn irfft_ignores_imaginary_dc_and_nyquist(stream: &Stream) -> Outcome {
    for (n, imaginary) in [(4096, f32::NAN), (8192, 100.0), (16384, 1e30), (255, 1e30)] {
        let mut bins = vec![Complex32::ZERO; n / 2 + 1];
        bins[0] = Complex32::new(1.0, imaginary);
        bins[n / 2].im = if n % 2 == 0 { imaginary } else { 0.0 };
        let bins = stream.upload(&bins.repeat(2))?;
        let unscaled = Irfft::new().length(n).norm(Norm::Forward);
        let samples = unscaled.apply(stream, bins.shaped([2, n / 2 + 1])?)?;
        assert_close(&stream.download(&samples)?, &vec![1.0; 2 * n], n);
    }
    Ok(())
}

/// With every other row NaN or loud, the rest must stay right through each real transform.
fn check_independence<R>(stream: &Stream, rows: usize, n: usize, is_column_major: bool) -> Outcome
where
    R: cufft::Float + Sample,
{
    let quiet = random::<R>(n as u64, n);
    let spectrum = &dft(&widen(&quiet), &[n], &[0], -1.0)[..n / 2 + 1];
    for factor in [f64::NAN, 1e6] {
        let loud = Vec::from_iter(
            quiet
                .iter()
                .map(|&x| x * <R as cufft::Float>::narrow(factor)),
        );
        let value = |row: usize, i: usize| [&loud, &quiet][row % 2][i];
        let (values, layout) = match is_column_major {
            true => (
                (0..rows * n).map(|i| value(i % rows, i / rows)).collect(),
                ArrayLayout::column_major([rows, n])?,
            ),
            false => (
                Vec::from_iter((0..rows * n).map(|i| value(i / n, i % n))),
                ArrayLayout::packed([rows, n])?,
            ),
        };
        let mut samples = stream.upload(&values)?;
        let general = Route::General;
        let bins = Rfft::new()
            .route(general)
            .apply(stream, View::new(&samples, layout.clone())?)?;
        assert_close(
            &stream.download(&bins)?[n / 2 + 1..][..n / 2 + 1],
            spectrum,
            n,
        );
        let back = fft::ViewMut::new(&mut samples, layout.clone())?;
        Irfft::new()
            .length(n)
            .route(general)
            .apply_into(stream, &bins, back)?;
        let cosines = Dct::new(2)
            .route(general)
            .apply(stream, View::new(&samples, layout)?)?;
        let again = Dct::inverse(2).route(general).apply(stream, &cosines)?;
        assert_close(&stream.download(&again)?[n..2 * n], &quiet, n * n);
    }
    Ok(())
}

fn odd_rows_are_independent(stream: &Stream) -> Outcome {
    for n in [3, 255, 1009] {
        check_independence::<f32>(stream, 64, n, false)?;
    }
    check_independence::<f64>(stream, 2, 255, false)
}

fn even_rows_are_independent(stream: &Stream) -> Outcome {
    for n in [2, 4, 6, 10, 14, 30, 64, 254, 262, 400, 2018] {
        check_independence::<f32>(stream, 64, n, false)?;
    }
    check_independence::<f64>(stream, 64, 262, false)
}

fn strided_rows_are_independent(stream: &Stream) -> Outcome {
    for n in [2, 6, 30, 64, 255, 262, 400, 1024] {
        check_independence::<f32>(stream, 64, n, true)?;
    }
    Ok(())
}

fn each_function_has_its_default_axes(stream: &Stream) -> Outcome {
    let (shape, values) = ([2, 3, 4], random::<f64>(1, 24));
    let cube = Array::new(stream.upload(&values)?, shape)?;
    macro_rules! pair {
        ($($forward:ident, $inverse:ident = $transform:expr;)*) => {$(
            let result = fft::$forward(stream, &cube)?;
            assert_eq!(stream.download(&result)?, stream.download(&$transform.apply(stream, &cube)?)?);
            assert_close(&stream.download(&fft::$inverse(stream, &result)?)?, &values, 24);
        )*};
    }
    pair! {
        fft, ifft = Fft::new().axis(2);
        fft2, ifft2 = Fft::new().axes([1, 2]);
        fftn, ifftn = Fft::new().axes([0, 1, 2]);
        rfft, irfft = Rfft::new().axis(2);
        rfft2, irfft2 = Rfft::new().axes([1, 2]);
        rfftn, irfftn = Rfft::new().axes([0, 1, 2]);
        dct, idct = Dct::new(2).axis(2);
        dctn, idctn = Dct::new(2).axes([0, 1, 2]);
        dst, idst = fft::Dst::new(2).axis(2);
        dstn, idstn = fft::Dst::new(2).axes([0, 1, 2]);
        fftshift, ifftshift = fft::FftShift::new().axes([0, 1, 2]);
    }
    Ok(())
}

fn frequencies_and_fast_lengths(_: &Stream) -> Outcome {
    assert_eq!(fft::fftfreq(5, 0.1)?, [0.0, 2.0, 4.0, -4.0, -2.0]);
    assert_eq!(fft::fftfreq(1, 1.0_f32)?, [0.0]);
    assert_eq!(fft::rfftfreq(4, 0.25)?, [0.0, 1.0, 2.0]);
    assert_eq!(fft::rfftfreq(5, 0.1)?, [0.0, 2.0, 4.0]);
    assert_refused!(fft::fftfreq(0, 1.0), saying "no frequencies");
    assert_refused!(fft::rfftfreq(8, 0.0), saying "no frequencies");
    assert_refused!(fft::fftfreq(usize::MAX, 1.0), saying "out of memory");

    let is_smooth = |&n: &usize| 210_u128.pow(12).is_multiple_of(n as u128);
    for target in 1..3000 {
        assert_eq!(
            Some(fft::next_fast_len(target)?),
            (target..).find(is_smooth)
        );
    }
    assert_eq!(fft::next_fast_len((1 << 48) - 1)?, 1 << 48);
    assert_refused!(fft::next_fast_len(usize::MAX), saying "limit");
    Ok(())
}

fn tiny_inputs_do_not_underflow(stream: &Stream) -> Outcome {
    const LENGTH: usize = 1 << 20;
    let reals = stream.upload(&vec![1e-37_f32; LENGTH])?;
    let complex = stream.upload(&vec![Complex32::from(1e-37); LENGTH])?;
    let forward = || Fft::new().norm(Norm::Forward);
    for (result, expected) in [
        (fft::ifft(stream, &reals)?, 1e-37),
        (fft::ifft(stream, &complex)?, 1e-37),
        (fft::ifft2(stream, complex.shaped([1024, 1024])?)?, 1e-37),
        (forward().apply(stream, &reals)?, 1e-37),
        (
            forward().length(2 * LENGTH).apply(stream, &complex)?,
            0.5e-37,
        ),
        (
            Rfft::new()
                .norm(Norm::Forward)
                .length(2 * LENGTH)
                .apply(stream, &reals)?,
            0.5e-37,
        ),
    ] {
        let first = stream.download(&result.slice(..1)?)?[0].re;
        assert!((first / expected - 1.0).abs() < 1e-6, "{first:e}");
    }
    Ok(())
}

/// The results are SciPy's.
fn orthogonalize_is_apart_from_the_norm(stream: &Stream) -> Outcome {
    use fft::{Dct, Dst};
    let x = stream.upload(&[1.0, 2.0, 4.0])?;
    let cases = [
        (
            Dct::new(1).orthogonalize(true).apply(stream, &x)?,
            [7.828427125, -4.242640687, 2.171572875],
        ),
        (
            Dct::new(2)
                .norm(Norm::Ortho)
                .orthogonalize(false)
                .apply(stream, &x)?,
            [5.715476066, -2.121320344, 0.408248290],
        ),
        (
            Dst::inverse(2).orthogonalize(true).apply(stream, &x)?,
            [1.686825977, -0.609475708, 0.532125439],
        ),
    ];
    for (result, expected) in cases {
        let actual: Vec<f64> = stream.download(&result)?;
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 1e-8),
            "{actual:?}"
        );
    }
    Ok(())
}
