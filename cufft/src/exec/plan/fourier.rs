//! The general route of the Fourier transforms: cuFFT on up to three axes at a time, with the
//! copies that make its results NumPy's.

use super::{CufftCalls, Planner, memory_order, too_large};
use crate::Result;
use crate::axes::PerAxis;
use crate::exec::pass::{Core, Operand, Pass, Role};
use crate::ir::{ArrayRef, Coordinate, Kind, Node, Transform, Type};
use crate::layout::{Domain, MAX_RANK};
use crate::plan::{self, Direction};

/// A transform that is being planned.
struct Fourier<'a, 'p> {
    planner: &'a mut Planner<'p>,
    /// The data after the passes so far.
    current: Node,
    output: Option<&'a ArrayRef>,
    direction: Direction,
    /// Whether a pass for the scale follows in any case.
    is_scaled_later: bool,
}

/// Axes of one domain, of which cuFFT does as many at a time as suit it.
#[derive(Clone, Copy)]
struct Step<'a> {
    domain: Domain,
    /// None is shorter than two. A real axis is last.
    axes: &'a [usize],
    output_shape: &'a [usize],
    /// Whether it may write to the output.
    is_final: bool,
}

/// One way to do the last axes of a step.
struct Candidate {
    /// In passes over the array.
    cost: f64,
    source: ArrayRef,
    calls: CufftCalls,
    target: ArrayRef,
}

impl Planner<'_> {
    /// `source` has been cropped, but not yet padded.
    pub(super) fn fourier(
        &mut self,
        transform: &Transform,
        source: &Node,
        output: Option<&ArrayRef>,
    ) -> Result<Node> {
        let (kind, last, library) = (transform.kind, transform.last_axis(), self.target.library);
        let complex_axes = &transform.axes[..transform.axes.len() - usize::from(kind.is_real())];
        let mut axes = memory_order(output, source.shape().len());
        axes.retain(|index| {
            complex_axes
                .iter()
                .any(|axis| axis.index == *index && axis.length > 1)
        });
        let complex_count = axes.len();
        axes.extend(kind.is_real().then_some(last.index));

        let input_shape = transform.input_shape(source.shape());
        let output_shape = transform.output_shape(source.shape());
        let mut full_shape = input_shape.clone();
        full_shape[last.index] = last.length;
        let points: usize = transform.axes.iter().map(|axis| axis.length).product();
        let rows = self.chunk_shape(&full_shape).iter().product::<usize>() / points;
        let stays_real = kind.is_real() && self.takes_real_rows(last.length, rows);

        let (mut current, mut scale) = (source.resize(&input_shape), transform.scale);
        let needs_symmetry = library.needs_hermitian_copy && !transform.is_hermitian;
        if kind == Kind::RealInverse && (needs_symmetry || !stays_real) {
            let shape = if stays_real {
                &input_shape
            } else {
                &full_shape
            };
            // Scaling a spectrum first is safe: its bins are as much larger than their samples.
            current = hermitian(source, shape, &axes, last.length)
                .scaled(std::mem::replace(&mut scale, 1.0));
        }
        let earlier_passes = self.passes.len();
        let mut fourier = Fourier {
            planner: self,
            current,
            output,
            direction: match kind {
                Kind::Forward | Kind::RealForward => Direction::Forward,
                _ => Direction::Inverse,
            },
            is_scaled_later: scale != 1.0 && !library.scales,
        };
        let step = |domain, axes, output_shape, is_final| Step {
            domain,
            axes,
            output_shape,
            is_final,
        };
        match kind {
            Kind::RealForward if stays_real => {
                let left =
                    fourier.last_axes(step(Domain::RealToComplex, &axes, &output_shape, true))?;
                fourier.all_axes(step(
                    Domain::ComplexToComplex,
                    &axes[..left],
                    &output_shape,
                    true,
                ))
            }
            Kind::RealInverse if stays_real => {
                let (outer, inner) = axes.split_at(axes.len().saturating_sub(MAX_RANK));
                fourier.all_axes(step(Domain::ComplexToComplex, outer, &input_shape, false))?;
                fourier.all_axes(step(Domain::ComplexToReal, inner, &output_shape, true))
            }
            _ => {
                let axes = if last.length > 1 {
                    &axes[..]
                } else {
                    &axes[..complex_count]
                };
                fourier.all_axes(step(Domain::ComplexToComplex, axes, &full_shape, true))
            }
        }?;
        let result = fourier.current;
        if let (
            true,
            [
                ..,
                Pass {
                    core: Core::Cufft(calls),
                    ..
                },
            ],
        ) = (library.scales, &mut self.passes[earlier_passes..])
        {
            calls.scale = std::mem::replace(&mut scale, 1.0);
        }
        // A real transform that went through a complex one keeps half the bins, or the real parts.
        Ok(result
            .resize(&output_shape)
            .cast(kind.output_type(source.element()))
            .scaled(scale))
    }

    /// Whether a real transform can do `count` separate arrays whose real axis is `length` long.
    /// If not, they go through a complex one.
    fn takes_real_rows(&self, length: usize, count: usize) -> bool {
        length > 1
            && (length.is_multiple_of(2) || count == 1 || !self.target.library.mixes_odd_rows)
    }
}

/// The lower half or the whole, as `shape` has it, of the spectrum of real rows that are `length`
/// long, from its lower half `bins`. The last of `axes` is the halved one.
///
/// It is exactly Hermitian: a bin whose mirror image is also given becomes the mean of the two, which
/// is what NumPy's `irfftn` sees.
fn hermitian(bins: &Node, shape: &[usize], axes: &[usize], length: usize) -> Node {
    let (&halved, others) = axes.split_last().expect("there is a real axis");
    let index = |axis: usize| Node::index(shape, axis);
    let mirror = |axis: usize| {
        let period = if axis == halved { length } else { shape[axis] };
        index(axis).select(-index(axis) + period, 0)
    };
    let gather = |along: &dyn Fn(usize) -> Node| {
        let coordinate = |axis| match axes.contains(&axis) {
            true => Coordinate::At(along(axis)),
            false => Coordinate::Axis(axis),
        };
        bins.gather(shape, (0..shape.len()).map(coordinate))
            .cast(bins.element().complex())
    };
    let mut value = match shape[halved] > length / 2 + 1 {
        true => {
            let is_upper = mirror(halved).less(index(halved));
            let lower = gather(&|axis| is_upper.select(mirror(axis), index(axis)));
            is_upper.select(lower.conjugate(), lower)
        }
        false => bins.resize(shape).cast(bins.element().complex()),
    };
    let is_own_image = |axis: usize| mirror(axis).equals(index(axis));
    let is_edge = is_own_image(halved);
    if !others.is_empty() {
        let unread = |axis| is_edge.select(index(axis), shape[axis].max(bins.shape()[axis]));
        let image = gather(&|axis| {
            if axis == halved {
                unread(axis)
            } else {
                mirror(axis)
            }
        });
        value = is_edge.select(&value * 0.5 + image.conjugate() * 0.5, &value);
    }
    let is_real = others
        .iter()
        .fold(is_edge, |all, &axis| all.and(is_own_image(axis)));
    is_real.select(value.real().cast(value.element()), value)
}

impl Fourier<'_, '_> {
    /// Does all of a step, which is complex, or real with no axis that cuFFT might leave.
    fn all_axes(&mut self, mut step: Step<'_>) -> Result<()> {
        while !step.axes.is_empty() {
            step.axes = &step.axes[..self.last_axes(step)?];
        }
        Ok(())
    }

    /// Does the last axes of a step in the cheapest way, and returns how many are left.
    fn last_axes(&mut self, step: Step<'_>) -> Result<usize> {
        let most = step.axes.len().min(MAX_RANK);
        let fewest = if step.domain == Domain::ComplexToReal {
            most
        } else {
            1
        };
        let candidates = (fewest..=most)
            .rev()
            .flat_map(|count| self.candidates(step, count));
        let best = candidates.min_by(|a, b| a.cost.total_cmp(&b.cost));
        let best = best.ok_or_else(|| too_large(self.current.shape()))?;
        self.planner
            .map(&[best.source.assign(self.current.clone())]);
        let role = if self.overwrites_input(step) {
            Role::Overwritten
        } else {
            Role::Input
        };
        let operands =
            [(&best.source, role), (&best.target, Role::Output)].map(|(array, role)| Operand {
                needs_alignment: true,
                ..self.planner.operand(array, role)
            });
        let left = step.axes.len() - best.calls.geometry.lengths().len();
        self.planner.passes.push(Pass {
            core: Core::Cufft(Box::new(best.calls)),
            operands: operands.into(),
        });
        self.current = best.target.read();
        Ok(left)
    }

    fn overwrites_input(&self, step: Step<'_>) -> bool {
        let library = &self.planner.target.library;
        step.domain == Domain::ComplexToReal
            && (step.axes.len() > 1 || library.needs_hermitian_copy)
    }

    /// Whether cuFFT can use `array` as one of `element`.
    fn holds(&self, array: &ArrayRef, element: Type) -> bool {
        array.element == element
            && self
                .planner
                .is_aligned(&self.planner.operand(array, Role::Input))
    }

    /// Whether the transform may change `array`.
    fn owns(&self, array: &ArrayRef) -> bool {
        self.planner.may_overwrite(array) || self.output == Some(array)
    }

    /// The output, if the transform of these `axes` can go straight there.
    fn usable_output(&self, step: Step<'_>, axes: &[usize], element: Type) -> Option<ArrayRef> {
        let output = self.output.filter(|output| {
            step.is_final && output.shape() == step.output_shape && self.holds(output, element)
        })?;
        // cuFFT may write into the gaps of a real transform's output, except between plain rows.
        let keeps_gaps = step.domain == Domain::ComplexToComplex
            || self
                .planner
                .operand(output, Role::Output)
                .array
                .layout
                .is_dense()
            || (axes.len() == 1
                && output.layout.strides[axes[0]] == 1
                && !self.planner.target.library.overwrites_gaps);
        keeps_gaps.then(|| output.clone())
    }

    /// The ways to do the last `count` axes.
    fn candidates(&mut self, step: Step<'_>, count: usize) -> Vec<Candidate> {
        let library = self.planner.target.library;
        let axes = &step.axes[step.axes.len() - count..];
        let Type::Number(number) = self.current.element() else {
            unreachable!("indices are not transformed");
        };
        let kind = plan::Kind::new(step.domain, number.precision);
        let (input_type, output_type) = (Type::Number(kind.input()), Type::Number(kind.output()));
        let is_complex = step.domain == Domain::ComplexToComplex;
        let shape = PerAxis::from_slice(self.current.shape());
        let bytes = self.planner.chunk_shape(&shape).iter().product::<usize>() * input_type.bytes();
        let call = library.call_cost / (2 * bytes) as f64;
        let long_stride_weight = if library.minds_long_strides {
            1.0 + call
        } else {
            0.0
        };
        let output = self.usable_output(step, axes, output_type);

        // The data may be used where it is, or copied to the output or to scratch in either order.
        let in_place = self.current.as_array().filter(|array| {
            self.holds(array, input_type) && (!self.overwrites_input(step) || self.owns(array))
        });
        let mut sources = Vec::from_iter(in_place.cloned());
        sources.extend(output.clone().filter(|_| is_complex));
        let mut order = memory_order(self.output, shape.len());
        sources.push(
            self.planner
                .new_scratch(&shape, order.iter().copied(), input_type),
        );
        order.retain(|axis| !axes.contains(axis));
        sources.push(self.planner.new_scratch(
            &shape,
            order.iter().chain(axes).copied(),
            input_type,
        ));

        let mut candidates = Vec::new();
        for source in sources {
            let beside = match is_complex && self.owns(&source) {
                true => source.clone(),
                false => self.planner.new_scratch(
                    step.output_shape,
                    source.layout.order().into_iter(),
                    output_type,
                ),
            };
            for target in output.iter().chain([&beside]) {
                let copies = usize::from(self.current.as_array() != Some(&source))
                    + usize::from(self.is_scaled_later || Some(target) != self.output);
                let passes = (copies + step.axes.len().min(MAX_RANK) - count) as f64;
                let [input, output] = [&source, target]
                    .map(|array| self.planner.operand(array, Role::Input).array.layout);
                let options = CufftCalls::options(
                    library.name,
                    kind,
                    self.direction,
                    [&input, &output],
                    axes,
                );
                candidates.extend(options.map(|calls| Candidate {
                    cost: passes * (1.0 + call)
                        + calls.waste
                        + long_stride_weight * calls.long_waste
                        + calls.count() as f64 * call,
                    source: source.clone(),
                    calls,
                    target: target.clone(),
                }));
            }
        }
        candidates
    }
}
