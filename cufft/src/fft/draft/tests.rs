//! The steps that a GPU would take: that there are no needless ones, and, run on the CPU, that they
//! give what the CPU's own steps give.

use num_complex::Complex32;

use super::{Action, Draft, Engine};
use crate::fft::ArrayLayout;
use crate::fft::description::{Axes, Description, Family, Problem};
use crate::fft::program::{Origin, Program, Workspace};
use crate::fft::request::Wave;
use crate::number::Number;
use crate::{Device, DeviceRead, DeviceWrite};

fn problem(family: Family, is_inverse: bool, shape: &[usize], axes: &[isize]) -> Problem {
    let mut description = Description::new(family, is_inverse);
    description.axes = Axes::Listed(axes.into());
    description.lengths = Some(axes.iter().map(|&axis| shape[axis as usize]).collect());
    let (real, complex) = (f32::TYPE, Complex32::TYPE);
    let output = description.resolve(shape).unwrap().1;
    Problem {
        types: match (family, is_inverse) {
            (Family::Complex, _) => [complex; 2],
            (Family::Real, false) => [real, complex],
            (Family::Real, true) => [complex, real],
            _ => [real; 2],
        },
        description,
        layouts: [shape, &output].map(|shape| ArrayLayout::packed(shape).unwrap()),
        aligned: [true; 2],
        in_place: false,
    }
}

#[test]
fn a_gpu_copies_only_where_it_must() {
    let cases: [(_, _, &[usize], &[isize], _); 16] = [
        (Family::Complex, false, &[64, 1024], &[1], "1"),
        (Family::Complex, false, &[1024, 4096], &[0], "1"),
        (Family::Complex, false, &[5, 64, 64, 64], &[3, 1, 2], "1"),
        (Family::Complex, false, &[64, 64, 64], &[0, 2], "1"),
        (Family::Complex, true, &[64, 1024], &[1], "1 copy"),
        (Family::Complex, false, &[4, 4096, 4096], &[1], "4"),
        (Family::Complex, false, &[4096, 64, 64], &[1], "copy 1 copy"),
        (Family::Complex, false, &[1 << 20, 32], &[0], "copy 1 copy"),
        (Family::Complex, false, &[65536, 512], &[0], "copy 1 copy"),
        (Family::Complex, false, &[16384, 8], &[0], "1"),
        (Family::Real, false, &[1 << 20, 32], &[0], "copy 1 copy"),
        (Family::Real, false, &[8, 100, 100], &[1, 2], "1"),
        (Family::Real, false, &[99, 99], &[0, 1], "1"),
        (Family::Real, false, &[64, 255], &[1], "copy 1 copy"),
        (Family::Real, true, &[8, 100, 100], &[1, 2], "copy 1"),
        (
            Family::Trigonometric(Wave::Cosine, 2),
            true,
            &[64, 255],
            &[1],
            "table 1 table",
        ),
    ];
    for (family, is_inverse, shape, axes, expected) in cases {
        let draft = Draft::new(&problem(family, is_inverse, shape, axes), Engine::CUFFT).unwrap();
        let steps = draft.steps.iter().map(|step| match &step.action {
            Action::Fourier(calls) => calls.count().to_string(),
            Action::Resample(_) => "table".into(),
            _ => "copy".into(),
        });
        assert_eq!(
            Vec::from_iter(steps).join(" "),
            expected,
            "{shape:?}, {axes:?}"
        );
    }
}

#[test]
fn spectra_that_may_be_consumed_are_not_copied() {
    let mut problem = problem(Family::Real, true, &[8, 20, 20, 20], &[1, 2, 3]);
    problem.description.norm = crate::fft::Norm::Forward;
    let steps = |problem: &Problem| Draft::new(problem, Engine::CUFFT).unwrap().steps.len();
    assert_eq!(steps(&problem), 2);
    problem.description.consumes = true;
    assert_eq!(steps(&problem), 1);
}

#[test]
#[cfg(unix)]
fn transposed_input_is_copied_for_a_fused_kernel_only_if_that_gains() {
    let engine = Engine {
        resources: Some(crate::kernel::host::HOPPER),
        ..Engine::CUFFT
    };
    let steps = |length| {
        let mut problem = problem(Family::Complex, false, &[4096, length], &[1]);
        problem.layouts[0] = ArrayLayout::column_major([4096, length]).unwrap();
        let draft = Draft::new(&problem, engine).unwrap();
        (draft.steps.len(), draft.route(), draft.scratch)
    };
    assert_eq!(steps(1024), (1, crate::fft::Route::General, [0; 2]));
    assert_eq!(steps(1009), (2, crate::fft::Route::Fused, [0; 2]));
    assert_eq!(steps(6000), (2, crate::fft::Route::Fused, [0; 2]));
}

fn run(problem: &Problem, engine: Engine) -> Vec<f32> {
    let stream = Device::cpu().stream().unwrap();
    let [from, to] = problem.layouts.each_ref();
    let parts = Vec::from_iter((0..2 * from.buffer_len()).map(|i| ((i * i) as f32).sin()));
    let (input, mut output) = (
        stream.upload(&parts).unwrap(),
        stream.zeros::<f32>(2 * to.buffer_len()).unwrap(),
    );
    let mut program = Program::from_draft(&stream, Draft::new(problem, engine).unwrap()).unwrap();
    let mut workspace = Workspace::default();
    workspace.grow(&stream, program.needs).unwrap();
    let ends = [
        Origin::new("input", &input.raw_on(&stream).unwrap(), from).unwrap(),
        Origin::new("output", &output.raw_mut_on(&stream).unwrap(), to).unwrap(),
    ];
    // SAFETY: both buffers have room for complex elements, and the CPU device needs no guards.
    unsafe { program.run(&stream, ends, &mut workspace) }.unwrap();
    stream.download(&output).unwrap()
}

#[test]
fn a_gpus_steps_give_the_cpus_results() {
    let trigonometric = (1..=4).map(|variant| Family::Trigonometric(Wave::Sine, variant));
    let families = trigonometric.chain([Family::Complex, Family::Real]);
    let axes: [&[isize]; 6] = [
        &[4],
        &[3],
        &[0, 4],
        &[4, 3, 1],
        &[0, 1, 3, 2],
        &[1, 4, 2, 0, 3],
    ];
    for (family, is_inverse) in families.flat_map(|family| [(family, false), (family, true)]) {
        for axes in axes {
            let problem = problem(family, is_inverse, &[2, 3, 1, 6, 5], axes);
            let [cuda, cpu] = [Engine::CUFFT, Engine::RUSTFFT].map(|engine| run(&problem, engine));
            let largest = cpu.iter().fold(0.0_f32, |most, x| most.max(x.abs()));
            let is_close = cuda
                .iter()
                .zip(&cpu)
                .all(|(a, b)| (a - b).abs() <= 1e-5 * largest);
            assert!(is_close && largest > 0.0, "{problem:?}");
        }
    }
}

#[test]
fn the_cpu_scales_with_no_copy() {
    for family in [Family::Complex, Family::Real] {
        let draft = Draft::new(&problem(family, true, &[64, 1024], &[1]), Engine::RUSTFFT).unwrap();
        let scales = draft.steps.iter().map(|step| match &step.action {
            Action::Fourier(calls) => Some(calls.scale),
            _ => None,
        });
        assert_eq!(Vec::from_iter(scales), [Some(1.0 / 1024.0)]);
    }
}
