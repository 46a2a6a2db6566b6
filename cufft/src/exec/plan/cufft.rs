//! Fits strided arrays to cuFFT's layout: one plan with one batch axis, called in a loop over the
//! other axes.

use std::fmt;

use crate::array::{ArrayLayout, Dim};
use crate::exec::fused::gathers_slowly;
use crate::exec::pass::Operand;
use crate::kernel::tuning::SHORT_COLUMN;
use crate::layout::{Domain, Geometry, Layout, Shape, Side, rough_part};
use crate::plan::{Direction, Kind};

/// The bytes that memory delivers at a time.
const SECTOR: usize = 32;

/// Where a pair of values is for the input and the output, it is in this order.
const INPUT: usize = 0;
const OUTPUT: usize = 1;

pub(in crate::exec) struct CufftCalls {
    library: &'static str,
    pub kind: Kind,
    pub direction: Direction,
    pub shape: Shape,
    pub geometry: Geometry,
    /// It is 1, unless the library scales.
    pub scale: f64,
    /// Innermost first.
    loops: Vec<Dim>,
    /// The time lost to strides, in passes over the array.
    pub(super) waste: f64,
    /// The least that cuFFT loses on top of that, where the rows are long.
    pub(super) long_waste: f64,
}

impl CufftCalls {
    /// Each way to transform `axes`, outermost first, from the first of `layouts` to the second.
    pub(super) fn options(
        library: &'static str,
        kind: Kind,
        direction: Direction,
        layouts: [&ArrayLayout; 2],
        axes: &[usize],
    ) -> impl Iterator<Item = Self> {
        let others = layouts[OUTPUT].order().into_iter().rev();
        let dims = Dim::merged(&layouts, others.filter(|axis| !axes.contains(axis)));
        let batches = (0..dims.len()).map(Some).chain([None]);
        batches.filter_map(move |batch| {
            let mut loops = dims.clone();
            let batch = batch.map(|index| loops.remove(index));
            let (shape, geometry) = fit(kind, layouts, axes, batch.as_ref(), &loops)?;
            let mut calls = Self {
                library,
                kind,
                direction,
                shape,
                geometry,
                scale: 1.0,
                loops,
                waste: 0.0,
                long_waste: 0.0,
            };
            for operand in [INPUT, OUTPUT] {
                let stride = layouts[operand].strides[axes[axes.len() - 1]];
                calls.add_waste(operand, stride, batch.as_ref());
            }
            Some(calls)
        })
    }

    /// Counts what is lost where an operand's rows have this `stride`.
    fn add_waste(&mut self, operand: usize, stride: isize, batch: Option<&Dim>) {
        let bytes = [self.kind.input(), self.kind.output()][operand].bytes();
        let sector = |stride: isize| (stride.unsigned_abs() * bytes).clamp(1, SECTOR);
        let in_call = sector(batch.map_or(stride, |batch| batch.strides[operand].min(stride)));
        let looped = self
            .loops
            .iter()
            .map(|dim| dim.strides[operand])
            .filter(|&stride| stride != 0);
        let finest = looped.map(sector).fold(in_call, usize::min);
        self.waste += 0.5 * (in_call as f64 / finest as f64 - 1.0);
        if stride != 1 {
            let (lengths, rows) = (self.geometry.lengths(), self.geometry.batch());
            self.waste += 0.25;
            if is_worth_transposing(operand, lengths[lengths.len() - 1], rows, bytes) {
                self.long_waste += 2.0;
            }
        }
    }

    #[inline]
    pub(in crate::exec) fn count(&self) -> usize {
        self.loops.iter().map(|dim| dim.extent).product()
    }

    /// Where call `index` starts in the input (0) or the output (1), in elements.
    #[inline]
    pub(in crate::exec) fn offset(&self, mut index: usize, operand: usize) -> isize {
        let mut offset = 0;
        for dim in &self.loops {
            offset += (index % dim.extent) as isize * dim.strides[operand];
            index /= dim.extent;
        }
        offset
    }

    /// Whether all that the calls may touch lies within the bounds of these operands.
    pub(in crate::exec) fn stays_within(&self, input: &Operand, output: &Operand) -> bool {
        let is_inside = |number: usize, operand: &Operand, element, len| {
            let own = &operand.array.layout;
            let loops = self
                .loops
                .iter()
                .map(|dim| (dim.extent, dim.strides[number]));
            let (shape, strides) = loops.chain([(len, 1)]).unzip();
            let touched = ArrayLayout {
                shape,
                strides,
                offset: own.offset,
            }
            .bounds();
            operand.array.element == crate::ir::Type::Number(element)
                && own.bounds().start <= touched.start
                && touched.end <= own.bounds().end
        };
        is_inside(INPUT, input, self.kind.input(), self.geometry.input_len())
            && is_inside(
                OUTPUT,
                output,
                self.kind.output(),
                self.geometry.output_len(),
            )
    }
}

impl fmt::Display for CufftCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match (self.kind.domain, self.direction) {
            (Domain::RealToComplex, _) => "rfft",
            (Domain::ComplexToReal, _) => "irfft",
            (_, Direction::Forward) => "fft",
            (_, Direction::Inverse) => "ifft",
        };
        write!(
            f,
            "{name} {:?} by {}",
            self.geometry.lengths(),
            self.library
        )?;
        match self.count() {
            1 => Ok(()),
            calls => write!(f, " in {calls} calls"),
        }
    }
}

/// The plan for one call, if cuFFT can take the layouts with this batch and these loops.
fn fit(
    kind: Kind,
    layouts: [&ArrayLayout; 2],
    axes: &[usize],
    batch: Option<&Dim>,
    loops: &[Dim],
) -> Option<(Shape, Geometry)> {
    let real = if kind.domain == Domain::ComplexToReal {
        OUTPUT
    } else {
        INPUT
    };
    // Each call must start on a whole complex number.
    if kind.domain != Domain::ComplexToComplex && loops.iter().any(|dim| dim.strides[real] % 2 != 0)
    {
        return None;
    }
    let layout = |operand: usize| {
        layout(
            layouts[operand],
            axes,
            batch.map(|batch| batch.strides[operand]),
        )
    };
    let shape = Shape::new(Vec::from_iter(
        axes.iter().map(|&axis| layouts[real].shape[axis]),
    ))
    .batch(batch.map_or(1, |batch| batch.extent))
    .input_layout(layout(INPUT)?)
    .output_layout(layout(OUTPUT)?);
    let geometry = Geometry::new(&shape, kind.domain).ok()?;
    // The last row's padding may lie outside the array.
    (geometry.padding(Side::Input) + geometry.padding(Side::Output) == 0)
        .then_some((shape, geometry))
}

/// Whether cuFFT 12, on Hopper, loses more than a copy takes if these rows of an operand
/// are strided. It takes up to 8 passes for such an input, and 30 with the output too.
fn is_worth_transposing(operand: usize, length: usize, rows: usize, element_bytes: usize) -> bool {
    let elements = length.saturating_mul(rows);
    // Bluestein's algorithm gathers and scatters once, at little cost.
    if length <= SHORT_COLUMN || elements < 1 << 20 || rough_part(length, 7) > 1 {
        return false;
    }
    // With fewer rows, the copy is slow too.
    match (operand, length) {
        (OUTPUT, _) => rows >= 3,
        (_, ..262_144) => gathers_slowly(length, element_bytes),
        _ => rows >= 8 && elements >= 1 << 22 && element_bytes <= 8,
    }
}

/// An array in cuFFT's terms, if its strides are positive and each a multiple of the next.
fn layout(array: &ArrayLayout, axes: &[usize], distance: Option<isize>) -> Option<Layout> {
    let positive = |stride: isize| usize::try_from(stride).ok().filter(|&stride| stride > 0);
    let steps = axes.iter().map(|&axis| positive(array.strides[axis]));
    let steps: Vec<_> = steps.collect::<Option<_>>()?;
    let extents = Vec::from_iter(axes.iter().map(|&axis| array.shape[axis]));
    let mut embed = extents.clone();
    for (inner, pair) in embed[1..].iter_mut().zip(steps.windows(2)) {
        *inner = pair[0].is_multiple_of(pair[1]).then(|| pair[0] / pair[1])?;
    }
    let (stride, tight) = (steps[steps.len() - 1], extents.iter().product());
    let distance = distance.map_or(Some(tight), positive)?;
    Some(match (stride, distance, &embed) == (1, tight, &extents) {
        true => Layout::packed(),
        false => Layout::embedded(embed).stride(stride).distance(distance),
    })
}
