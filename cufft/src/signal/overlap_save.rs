//! Lowers a convolution: cut it into segments, transform, multiply, transform back, and keep the
//! part of each segment that is right.

use super::fused::{self, Filter, Gpu};
use super::pairing::Pairing;
use super::segmentation::{Segments, per_signal, points, radix_penalty, wrapped};
use crate::axes::PerAxis;
use crate::exec::Target;
use crate::ir::{ArrayRef, Assignment, Coordinate, Key, Kind, Node, Route, Transform, Type};
use crate::kernel::tuning::SEGMENT_ROW_POINTS;
use crate::{Error, Result};

/// How a convolution is computed.
#[derive(Clone)]
pub(super) struct Method {
    /// For each convolved axis.
    pub segments: Vec<Segments>,
    /// The kernel of the fused route.
    filter: Option<Filter>,
    forced_route: Option<Route>,
}

impl Method {
    /// The cheapest. If it `streams`, it works for chunks of any length that have a history.
    pub(super) fn new(
        pairing: &Pairing,
        sample: Type,
        forced_route: Option<Route>,
        streams: bool,
        target: &Target,
    ) -> Result<Self> {
        let options = pairing.segmentations(streams, |segments| {
            Some(general_cost(pairing, segments, sample))
        });
        let cheapest = options.into_iter().next();
        let (cost, segments) = cheapest.ok_or(Error::out_of_memory(
            "allocating a segment of the convolution",
        ))?;
        let limit = if forced_route.is_some() {
            f64::INFINITY
        } else {
            cost
        };
        let fused = |gpu: &Gpu| Filter::choose(gpu, pairing, sample, streams, limit);
        let (segments, filter) = match fused::offer(
            target,
            forced_route,
            pairing.output_shape.iter().product(),
            fused,
        )? {
            Some((segments, filter)) => (segments, Some(filter)),
            None => (segments, None),
        };
        Ok(Self {
            segments,
            filter,
            // Our kernels would be compiled for each size of chunk.
            forced_route: forced_route.or(streams.then_some(Route::General)),
        })
    }

    pub(super) fn route(&self) -> Route {
        if self.filter.is_some() {
            Route::Fused
        } else {
            Route::General
        }
    }

    /// The spectrum of each filter over the points of a segment, with the convolved axes last. `key`
    /// stands for the `taps`.
    pub(super) fn spectra(
        &self,
        pairing: &Pairing,
        taps: &ArrayRef,
        key: impl Key + PartialEq,
    ) -> Node {
        let taps = taps.permuted(&pairing.convolved_last());
        let batch_rank = taps.shape().len() - self.segments.len();
        let blocks = PerAxis::from_iter(self.segments.iter().map(|axis| axis.block));
        // Each filter is turned so that the results come first.
        let start = |(axis, segments): (&super::pairing::Axis, &Segments)| {
            let turn = axis.offset as isize - segments.start;
            if pairing.correlates {
                axis.taps as isize - 1 - turn
            } else {
                turn
            }
        };
        let starts = PerAxis::from_iter(pairing.axes.iter().zip(&self.segments).map(start));
        let shape = [&taps.shape()[..batch_rank], &blocks].concat();
        let coordinate = |axis: usize| match axis.checked_sub(batch_rank) {
            Some(own) => {
                Coordinate::At(wrapped(Node::index(&shape, axis), starts[own], blocks[own]))
            }
            None => Coordinate::Axis(axis),
        };
        // Our kernel transforms real segments in pairs, so it needs every bin.
        let kind = if self.filter.is_some() {
            Kind::Forward
        } else {
            Kind::forward(taps.element)
        };
        let transform = Transform {
            scale: 1.0 / points(&self.segments) as f64,
            ..Transform::new(kind, batch_rank, &blocks, None)
        };
        let spectra = taps
            .read()
            .gather(&shape, (0..shape.len()).map(coordinate))
            .transform(transform);
        let spectra = if pairing.correlates {
            spectra.conjugate()
        } else {
            spectra
        };
        let layout = (
            pairing.filter_shape.clone(),
            pairing.convolved.clone(),
            blocks,
            starts,
        );
        spectra.precomputed("filter spectra", (key, layout, kind, pairing.correlates))
    }

    /// `history` has the samples before each one-dimensional signal, for each row of the output.
    pub(super) fn convolve(
        &self,
        pairing: &Pairing,
        input: &ArrayRef,
        history: Option<&ArrayRef>,
        spectra: &Node,
        output: &ArrayRef,
    ) -> Result<Assignment> {
        if let Some(filter) = &self.filter {
            return Ok(output.assign(filter.convolve(
                pairing,
                &self.segments,
                input,
                history,
                spectra,
            )?));
        }
        let (order, rank) = (pairing.convolved_last(), self.segments.len());
        let (input, output, batch_rank) = (
            input.permuted(&order),
            output.permuted(&order),
            order.len() - rank,
        );
        let spectra = spectra.as_array().expect("they are a constant");
        if history.is_none() && is_unsegmented(pairing, &self.segments) {
            return Ok(output.assign(self.filtered(&input.read(), spectra)));
        }

        // The segments' numbers along each axis come before their points.
        let counts = self.segments.iter().map(|axis| axis.count);
        let shape_of = |array: &ArrayRef, extent: fn(&Segments) -> usize| {
            let batch = array.shape()[..batch_rank].iter().copied();
            PerAxis::from_iter(
                batch
                    .chain(counts.clone())
                    .chain(self.segments.iter().map(extent)),
            )
        };
        let coordinates = |shape: &[usize], along: &dyn Fn(Node, &Segments) -> Node| {
            let convolved = (batch_rank..).zip(&self.segments).map(|(axis, segments)| {
                let position =
                    Node::index(shape, axis) * segments.step + Node::index(shape, axis + rank);
                Coordinate::At(along(position, segments))
            });
            Vec::from_iter((0..batch_rank).map(Coordinate::Axis).chain(convolved))
        };
        let cut = |array: &ArrayRef, lead: usize| {
            let shape = shape_of(array, |axis| axis.block);
            let along = |position, axis: &Segments| {
                wrapped(position, axis.start + lead as isize, axis.period)
            };
            array.read().gather(&shape, coordinates(&shape, &along))
        };
        let mut segments = cut(&input, 0);
        if let Some(history) = history {
            segments = segments + cut(history, history.shape()[batch_rank]);
        }
        let spectra = (0..rank).fold(spectra.clone(), |spectra, _| spectra.with_axis(batch_rank));
        let kept = shape_of(&output, |axis| axis.step);
        let place = output
            .read()
            .gather(&kept, coordinates(&kept, &|position, _| position));
        Ok(Assignment::new(
            place,
            self.filtered(&segments, &spectra).resize(&kept),
        ))
    }

    /// The cyclic convolution along the last axes of `segments`.
    fn filtered(&self, segments: &Node, spectra: &ArrayRef) -> Node {
        let blocks = PerAxis::from_iter(self.segments.iter().map(|axis| axis.block));
        let first_axis = segments.shape().len() - blocks.len();
        let transform = |kind| Transform {
            is_hermitian: true,
            ..Transform::new(kind, first_axis, &blocks, self.forced_route)
        };
        let product =
            segments.transform(transform(Kind::forward(segments.element()))) * spectra.read();
        product.transform(transform(Kind::inverse(segments.element())))
    }
}

pub(super) fn is_unsegmented(pairing: &Pairing, segments: &[Segments]) -> bool {
    segments
        .iter()
        .zip(&pairing.axes)
        .all(|(segments, axis)| segments.fills(axis))
}

/// The predicted time of the general route, in copies of a complex point.
fn general_cost(pairing: &Pairing, segments: &[Segments], sample: Type) -> f64 {
    let transform = |axis: &Segments| (axis.block as f64).log2() * radix_penalty(axis.block) / 4.0;
    let copies = if is_unsegmented(pairing, segments) {
        1.0
    } else {
        3.0
    };
    let passes = copies + segments.iter().map(transform).sum::<f64>();
    let row = 1.0 + SEGMENT_ROW_POINTS / segments[segments.len() - 1].block as f64;
    let size = if sample.is_complex() { 1.0 } else { 0.5 };
    pairing.signals() as f64
        * per_signal(segments) as f64
        * points(segments) as f64
        * row
        * passes
        * size
}
