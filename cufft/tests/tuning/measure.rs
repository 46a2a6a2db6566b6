//! Times recipes and cuFFT on the first GPU.
//!
//! Compiling takes far longer than timing. So each core takes a problem and compiles its recipes,
//! and the cores take turns on the GPU.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::kernel::{Layout, TimedKernel};
use super::problems::{choices, problems};
use super::record::{Record, Subject};
use crate::backend::lock;
use crate::kernel::PRELUDE;
use crate::kernel::block::search::Choice;
use crate::kernel::block::{Adjacent, Job, Precision, Problem, Resources};
use crate::plan::Real;
use crate::runtime::Argument;
use crate::runtime::kernel::cache;
use crate::{Complex, Device, DeviceBuffer, DeviceRead, DeviceWrite, Direction, Element};
use crate::{Plan, Stream};

/// Many times any L2 cache, and many waves of blocks.
const ARRAY_BYTES: usize = 512 << 20;
/// Timed runs, after one to warm up.
const RUNS: usize = 7;

/// Whoever holds the lock on these has the GPU to themselves.
struct Arrays {
    single_input: DeviceBuffer<u8>,
    double_input: DeviceBuffer<u8>,
    output: DeviceBuffer<u8>,
}

struct Bench<W> {
    resources: Resources,
    arrays: Mutex<Arrays>,
    results: Mutex<W>,
    measured: AtomicUsize,
    failed: AtomicUsize,
}

/// Writes a record to `results` for each measurement, and starts none once `budget` has passed.
/// One that fails is reported, and the others go on.
pub fn run(budget: Duration, seed: u64, results: impl Write + Send) -> Result<()> {
    let deadline = Instant::now() + budget;
    let device = Device::cuda(0)?;
    let stream = device.stream()?;
    let mut random = Rng::with_seed(seed);
    let bench = Bench {
        resources: crate::kernel::resources(&device)?.expect("the device is a GPU"),
        arrays: Mutex::new(Arrays {
            single_input: random_array(&stream, || random.f32() - 0.5)?,
            double_input: random_array(&stream, || random.f64() - 0.5)?,
            output: stream.zeros(ARRAY_BYTES)?,
        }),
        results: Mutex::new(results),
        measured: AtomicUsize::new(0),
        failed: AtomicUsize::new(0),
    };
    let problems = Mutex::new(problems(seed).zip(seed..));
    let cores = thread::available_parallelism()?.get();
    let streams = iter::repeat_with(|| device.stream()).take(cores);
    let streams = streams.collect::<crate::Result<Vec<_>>>()?;
    thread::scope(|scope| {
        for stream in &streams {
            scope.spawn(|| {
                while Instant::now() < deadline {
                    let (problem, seed) = lock(&problems).next().expect("problems never end");
                    bench.measure_problem(stream, &problem, seed, deadline);
                }
            });
        }
    });
    let measured = bench.measured.into_inner();
    let failed = bench.failed.into_inner();
    println!("{measured} measurements on {}", device.name());
    ensure!(failed == 0, "{failed} more failed");
    ensure!(measured > 0, "the time was too short to measure anything");
    Ok(())
}

/// An array that repeats a few megabytes of random values.
fn random_array<T: Element>(stream: &Stream, draw: impl FnMut() -> T) -> Result<DeviceBuffer<u8>> {
    const PART_BYTES: usize = 4 << 20;
    let values = Vec::from_iter(iter::repeat_with(draw).take(PART_BYTES / size_of::<T>()));
    let part = stream.upload(bytemuck::cast_slice::<T, u8>(&values))?;
    let mut array = stream.zeros(ARRAY_BYTES)?;
    for start in (0..ARRAY_BYTES).step_by(PART_BYTES) {
        stream.copy(&part, &mut array.slice_mut(start..start + PART_BYTES)?)?;
    }
    Ok(array)
}

/// Whether the library would otherwise run `problem` as one plain cuFFT call.
fn is_one_cufft_call(problem: &Problem) -> bool {
    let is_contiguous = problem.height == 1 && problem.adjacent == Adjacent::Points;
    let is_even_real = problem.job == Job::RealForward && problem.length.is_multiple_of(2);
    is_contiguous && (problem.job == Job::Complex || is_even_real)
}

impl<W: Write> Bench<W> {
    fn measure_problem(&self, stream: &Stream, problem: &Problem, seed: u64, deadline: Instant) {
        let note = |result: Result<()>| match result {
            Ok(()) => self.measured.fetch_add(1, Relaxed),
            Err(error) => {
                eprintln!("{problem:?}: {error:#}");
                self.failed.fetch_add(1, Relaxed)
            }
        };
        let choices = choices(problem, &self.resources, &mut Rng::with_seed(seed));
        for (number, choice) in choices.into_iter().enumerate() {
            if Instant::now() >= deadline {
                return;
            }
            let is_chosen = number == 0;
            note(self.measure_recipe(stream, choice, is_chosen));
            if is_chosen && is_one_cufft_call(problem) && Instant::now() < deadline {
                note(match problem.precision {
                    Precision::Single => self.measure_cufft::<f32>(stream, problem),
                    Precision::Double => self.measure_cufft::<f64>(stream, problem),
                });
            }
        }
    }

    fn measure_recipe(&self, stream: &Stream, choice: Choice, is_chosen: bool) -> Result<()> {
        let problem = choice.recipe.problem;
        let subject = match is_chosen {
            true => Subject::Chosen(choice.recipe.clone()),
            false => Subject::Rival(choice.recipe.clone()),
        };
        let layout = Layout::new(&problem, ARRAY_BYTES);
        let TimedKernel { fft, stages } = TimedKernel::new(choice, &layout);
        let grid = fft.grid(layout.rows);
        let code = cache::Code {
            source: [PRELUDE, fft.source(), &stages].concat(),
            entry: c"test".into(),
            shared_bytes: grid.shared_bytes,
        };
        let kernel = cache::load(stream.device(), vec![code])?.remove(0);
        let tables = stream.upload(fft.tables())?;
        let rows = layout.rows as i64;
        self.measure(stream, &problem, subject, |input, output| {
            let tables = tables.raw_on(stream)?;
            let input = input.raw_on(stream)?;
            let output = output.raw_mut_on(stream)?;
            let addresses = [tables.as_ptr(), input.as_ptr(), output.as_mut_ptr()];
            let [first, second, third] = addresses.each_ref().map(Argument::new);
            // SAFETY: these are the parameters in `stages.cu`, the guards are for `stream`, and the
            // layout's rows fit both arrays.
            unsafe {
                kernel.launch(
                    stream,
                    crate::runtime::Dimensions::new(grid.blocks, grid.threads),
                    grid.shared_bytes,
                    &[first, second, third, Argument::new(&rows)],
                )
            }
        })
    }

    fn measure_cufft<T: Real>(&self, stream: &Stream, problem: &Problem) -> Result<()> {
        let subject = Subject::Cufft(*problem);
        let rows = Layout::new(problem, ARRAY_BYTES).rows;
        let shape = crate::layout::Shape::new([problem.length]).batch(rows);
        if problem.job == Job::Complex {
            let mut plan = Plan::<Complex<T>, Complex<T>>::new(stream, shape)?;
            self.measure(stream, problem, subject, |input, output| {
                plan.execute(&input.cast()?, &mut output.cast_mut()?, Direction::Forward)
            })
        } else {
            let mut plan = Plan::<T, Complex<T>>::new(stream, shape)?;
            self.measure(stream, problem, subject, |input, output| {
                plan.execute(&input.cast()?, &mut output.cast_mut()?)
            })
        }
    }

    /// Times a copy and then `transform`, and writes their record.
    fn measure(
        &self,
        stream: &Stream,
        problem: &Problem,
        subject: Subject,
        mut transform: impl FnMut(&DeviceBuffer<u8>, &mut DeviceBuffer<u8>) -> crate::Result<()>,
    ) -> Result<()> {
        let bytes = Layout::new(problem, ARRAY_BYTES).copy_bytes();
        let arrays = &mut *lock(&self.arrays);
        let input = match problem.precision {
            Precision::Single => &arrays.single_input,
            Precision::Double => &arrays.double_input,
        };
        let output = &mut arrays.output;
        let copy = || stream.copy(&input.slice(..bytes)?, &mut output.slice_mut(..bytes)?);
        let record = Record {
            card: stream.device().name().into(),
            resources: self.resources,
            subject,
            copy_nanoseconds: time(stream, copy)?,
            nanoseconds: time(stream, || transform(input, output))?,
        };
        writeln!(lock(&self.results), "{}", serde_json::to_string(&record)?)?;
        Ok(())
    }
}

/// The nanoseconds of each of [`RUNS`] runs, which are enqueued back to back.
fn time(stream: &Stream, mut enqueue: impl FnMut() -> crate::Result<()>) -> Result<Vec<u64>> {
    let mut events = Vec::new();
    for _ in 0..=RUNS {
        enqueue()?;
        events.push(stream.record()?);
    }
    let elapsed = |pair: &[crate::Event]| Ok(pair[1].elapsed_since(&pair[0])?.as_nanos() as u64);
    events.windows(2).map(elapsed).collect()
}
