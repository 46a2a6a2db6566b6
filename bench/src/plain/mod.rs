//! Each job as a C programmer would write it: cuFFT between plain kernels, in either precision.

mod convolution;
mod expressions;
mod frames;
mod transforms;

use anyhow::Result;
use cufft::sys::cufft::cufftType;
use cufft::{DeviceBuffer, Float, Stream};
pub use frames::Frames;

use crate::baseline::{PlainKernel, RawPlan, address};

/// Enqueues a job from one address to another, which hold the arrays that it was made for.
pub struct Baseline(Box<dyn Fn(u64, u64) -> Result<()>>);

impl Baseline {
    /// # Safety
    ///
    /// The addresses hold the input and the output.
    pub unsafe fn run(&self, input: u64, output: u64) -> Result<()> {
        self.0(input, output)
    }

    fn then_in_place(self, next: Self) -> Self {
        Self(Box::new(move |x, y| {
            self.0(x, y).and_then(|()| next.0(y, y))
        }))
    }
}

/// Makes baselines in one precision. In their device code, `R` and `C` are the real and the complex
/// type, and `x` and `y` the input and the output.
pub struct Plain<'a> {
    stream: &'a Stream,
    /// The size of a real number.
    bytes: usize,
}

impl<'a> Plain<'a> {
    pub fn new<R: Float>(stream: &'a Stream) -> Self {
        let bytes = size_of::<R>();
        Self { stream, bytes }
    }

    /// A kernel whose parameters are the input, the output, and a table of reals, `t`.
    pub fn kernel(&self, [x, y]: [&str; 2], body: &str) -> Result<PlainKernel> {
        let real = if self.bytes == 4 { "float" } else { "double" };
        let body = format!(
            "using R = {real}; using C = {real}2;
             auto x = (const {x}*)from; auto y = ({y}*)to; auto t = (const R*)table; {body}"
        );
        PlainKernel::new(
            self.stream,
            "const void* from, void* to, const void* table",
            &body,
        )
    }

    /// Runs `body` for each `i` below `count`.
    fn map(&self, types: [&str; 2], count: usize, body: &str) -> Result<Baseline> {
        self.map_with(types, count, self.reals(0)?, body)
    }

    fn map_with(
        &self,
        types: [&str; 2],
        count: usize,
        table: DeviceBuffer<u8>,
        body: &str,
    ) -> Result<Baseline> {
        let (kernel, table) = (
            self.kernel(types, body)?,
            (address(&table, self.stream)?, table),
        );
        Ok(Baseline(Box::new(move |x, y| {
            let (start, _kept) = &table;
            // SAFETY: the promise of `run`, and each body stays inside its arrays.
            unsafe { kernel.launch(count, &[x, y, *start]) }
        })))
    }

    fn kind(&self, types: [&str; 2]) -> cufftType {
        let kinds = match types {
            ["R", _] => [cufftType::CUFFT_R2C, cufftType::CUFFT_D2Z],
            [_, "R"] => [cufftType::CUFFT_C2R, cufftType::CUFFT_Z2D],
            _ => [cufftType::CUFFT_C2C, cufftType::CUFFT_Z2Z],
        };
        kinds[self.bytes / 8]
    }

    /// cuFFT on all axes but the first. `shape` is that of the real side, if there is one.
    fn transform(&self, types: [&str; 2], shape: &[usize], is_inverse: bool) -> Result<Baseline> {
        let plan = RawPlan::new(self.stream, self.kind(types), &shape[1..], shape[0])?;
        // SAFETY: the promise of `run`.
        Ok(Baseline(Box::new(move |x, y| unsafe {
            plan.execute(x, y, if is_inverse { 1 } else { -1 })
        })))
    }

    /// `first` into scratch of `len` reals, and `second` from there.
    fn through(&self, first: Baseline, len: usize, second: Baseline) -> Result<Baseline> {
        let scratch = self.reals(len)?;
        let scratch = (address(&scratch, self.stream)?, scratch);
        Ok(Baseline(Box::new(move |x, y| {
            let (middle, _kept) = &scratch;
            first.0(x, *middle).and_then(|()| second.0(*middle, y))
        })))
    }

    fn reals(&self, len: usize) -> Result<DeviceBuffer<u8>> {
        Ok(self.stream.zeros(self.bytes * len)?)
    }

    fn table(&self, values: &[f64]) -> Result<DeviceBuffer<u8>> {
        let narrow = Vec::from_iter(values.iter().map(|&value| value as f32));
        Ok(match self.bytes {
            4 => self.stream.upload(&narrow)?.into_cast()?,
            _ => self.stream.upload(values)?.into_cast()?,
        })
    }
}

/// The name of a sample's type in device code, and its reals.
fn sample(is_complex: bool) -> (&'static str, usize) {
    if is_complex { ("C", 2) } else { ("R", 1) }
}
