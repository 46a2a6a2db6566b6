//! A long transform as two or three short ones, by Cooley and Tukey's factorisation: the four-step FFT.
//!
//! For a length of `n₀·n₁`, an index is written in mixed radix, with one digit below `n₀` and one below
//! `n₁`. The axis becomes one axis for each digit, and each digit takes a pass. A sample's
//! index has digit 0 as its most significant, and a bin's has it as its least. Between two passes come
//! twiddle factors. A filter never puts its bins in order: its formula is read in the order of the digits.
//!
//! A real transform is real along digit 0, so it has only half the values of that digit. Those give some
//! bins above the middle, which stand for their mirror images.

use std::collections::HashSet;
use std::slice;

use super::pass::Leg;
use super::splits::Splits;
use super::{Filter, Plan, Request, Sink};
use crate::array::ArrayLayout;
use crate::axes::PerAxis;
use crate::exec::plan::Planner;
use crate::ir::{
    Assignment, Coordinate, Function, Kind, Node, Op, Transform, Type, nodes, rewrite,
};

/// How an axis is split.
#[derive(Clone, PartialEq)]
pub(super) struct Digits {
    /// The long axis, and so that of digit 0. The others follow it.
    axis: usize,
    sizes: PerAxis<usize>,
    is_real: bool,
    /// Whether a filter only multiplies by factors, which can then be mirrored in place of its bins.
    is_product: bool,
}

/// The fastest plan that splits the one axis of `request`, if there is any.
pub(super) fn plan(planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Plan> {
    let (&[axis], Sink::Store(_)) = (&request.transform.axes[..], &request.sink) else {
        return None;
    };
    let kind = request.transform.kind;
    let splits = Splits {
        kind,
        filters: request.filter.is_some(),
        precision: request.precision,
        cache_bytes: request.resources.cache_bytes,
        is_exact: request.is_exact || request.is_forced(),
    };
    let mut plan = |sizes| {
        let digits = Digits {
            axis: axis.index,
            sizes,
            is_real: kind.is_real(),
            is_product: (request.filter.as_ref())
                .is_some_and(|filter| is_product(&filter.value, axis.index)),
        };
        digits.plan(planner, request)
    };
    let options = splits.of(axis.length).into_iter();
    let plans = options.filter_map(|alike| alike.into_iter().find_map(&mut plan));
    Plan::fastest(plans)
}

impl Digits {
    fn plan(&self, planner: &mut Planner<'_>, request: &Request<'_>) -> Option<Plan> {
        let (axis, kind) = (self.axis, request.transform.kind);
        let source = match kind {
            Kind::RealInverse => {
                let bins = request.source.cast(request.source.element().complex());
                self.mirrored(&self.bins(&bins))
            }
            _ => self.split(&request.source, 0, false),
        };

        // The most significant digit skips what is cropped. The stage drops the rest of it.
        let (first, count) = request.kept[axis];
        let (mut sink, mut own) = (request.sink.clone(), self.sizes.clone());
        let gives_bins = request.filter.is_none() && kind != Kind::RealInverse;
        let top = if gives_bins { own.len() - 1 } else { 0 };
        let mut skipped = 0;
        if gives_bins && self.is_real {
            own = self.spectrum();
            sink.change(|node| self.at(node, self.distinct_bin(node) - first));
        } else {
            let weight = self.length() / own[top];
            skipped = first / weight;
            own[top] = (first + count).div_ceil(weight) - skipped;
            sink.change(|node| self.split(node, first % weight, gives_bins));
        }
        let mut kept = PerAxis::from_iter(own.iter().map(|&extent| (0, extent)));
        kept[top].0 = skipped;
        let kept = [&request.kept[..axis], &kept, &request.kept[axis + 1..]].concat();

        let mut copies = Vec::new();
        let transform = self.transform(request.transform);
        let inverse = (request.filter.as_ref()).map(|filter| self.transform(filter.inverse));
        let filter = (request.filter.as_ref().zip(inverse.as_ref())).map(|(filter, inverse)| {
            let value = self.formula(planner, &filter.value, &mut copies);
            Filter { value, inverse }
        });
        let resources = request.resources;
        let mut short = Request::new(planner, resources, source, &transform, filter, sink, &kept);
        if gives_bins && self.is_real {
            // What lies between the passes is in the order of the samples, which keeps its rows aligned.
            short.output =
                ArrayLayout::nested(&short.output.shape, short.input.order().into_iter());
        }
        short.may_pair = request.may_pair;
        short.digits = Some(self);
        Some(Plan {
            copies,
            ..Plan::direct(planner, &short)?
        })
    }

    fn length(&self) -> usize {
        self.sizes.iter().product()
    }

    /// The values that each digit of a bin takes.
    fn spectrum(&self) -> PerAxis<usize> {
        let mut sizes = self.sizes.clone();
        if self.is_real {
            sizes[0] = sizes[0] / 2 + 1;
        }
        sizes
    }

    /// `shape`, with `extents` in place of the long axis.
    fn shape(&self, shape: &[usize], extents: &[usize]) -> Vec<usize> {
        [&shape[..self.axis], extents, &shape[self.axis + 1..]].concat()
    }

    fn transform(&self, long: &Transform) -> Transform {
        let mut short = Transform::new(long.kind, self.axis, &self.sizes, long.route);
        // The last axis is the real one.
        short.axes.reverse();
        short.scale = long.scale;
        short
    }

    /// `node` from `start` on, in as few values of the most significant digit as hold it.
    fn split(&self, node: &Node, start: usize, has_bins: bool) -> Node {
        let (axis, mut extents) = (self.axis, self.sizes.clone());
        if has_bins {
            extents.reverse();
        }
        let weight = self.length() / extents[0];
        extents[0] = (start + node.shape()[axis]).div_ceil(weight);
        let padded = node.pad(axis, start, extents[0] * weight);
        let split = padded.reshape(&self.shape(node.shape(), &extents));
        let mut order = Vec::from_iter(0..split.shape().len());
        if has_bins {
            order[axis..axis + extents.len()].reverse();
        }
        split.permute(&order)
    }

    /// The number that these `digits` of an array of `shape` spell, most significant first.
    fn number(&self, shape: &[usize], digits: impl IntoIterator<Item = usize>) -> Node {
        let append = |higher: Option<Node>, digit: usize| {
            let own = Node::index(shape, self.axis + digit);
            Some(higher.map_or(own.clone(), |higher| higher * self.sizes[digit] + own))
        };
        digits
            .into_iter()
            .fold(None, append)
            .expect("there is a digit")
    }

    /// The number of each bin, for a spectrum of `shape` in digits.
    fn bin(&self, shape: &[usize]) -> Node {
        self.number(shape, (0..self.sizes.len()).rev())
    }

    /// Where each bin is in the half spectrum `node`, or −1 if its mirror image is computed too.
    fn distinct_bin(&self, node: &Node) -> Node {
        let shape = self.shape(node.shape(), &self.spectrum());
        let (bin, digit) = (self.bin(&shape), Node::index(&shape, self.axis));
        let has_image = digit.equals(0) + (&digit * 2).equals(self.sizes[0]);
        let image = has_image.select(Node::literal(-1.0, Type::Index), -&bin + self.length());
        (bin.at_most(self.length() / 2).not()).select(image, bin)
    }

    /// A spectrum in digits, whose bins are at `index` along the long axis of `node`.
    fn at(&self, node: &Node, index: Node) -> Node {
        let coordinate = |axis: usize| match axis.cmp(&self.axis) {
            std::cmp::Ordering::Less => Coordinate::Axis(axis),
            std::cmp::Ordering::Equal => Coordinate::At(index.clone()),
            std::cmp::Ordering::Greater => Coordinate::Axis(axis + self.sizes.len() - 1),
        };
        let shape = self.shape(node.shape(), &self.spectrum());
        node.gather(&shape, (0..node.shape().len()).map(coordinate))
    }

    /// The spectrum `node` in digits. A bin above the middle of a real one has its image's value.
    fn bins(&self, node: &Node) -> Node {
        if !self.is_real {
            return self.split(node, 0, true);
        }
        let bin = self.bin(&self.shape(node.shape(), &self.spectrum()));
        self.at(node, bin.min(-&bin + self.length()))
    }

    /// Turns the bins above the middle of a real spectrum into their images, or back. It makes the zero
    /// and Nyquist bins real.
    fn mirrored(&self, bins: &Node) -> Node {
        if !self.is_real || !bins.element().is_complex() {
            return bins.clone();
        }
        let bin = self.bin(bins.shape());
        let (image, part) = (-&bin + self.length(), bins.imaginary());
        let lower = bin
            .less(&image)
            .and(bin.equals(0).not())
            .select(part.clone(), 0.0);
        bins.real()
            .with_imaginary(image.less(&bin).select(-part, lower))
    }

    /// The `input` of the pass of `leg`, times its twiddle factors. Those are worked out while it waits
    /// for memory, which is why no pass has them on its output.
    pub(super) fn twiddled(&self, leg: &Leg<'_>, input: Node) -> Node {
        let (own, shape) = (leg.axes[0].index - self.axis, input.shape());
        // The digits that have been transformed, most significant first.
        let done = match leg.is_backward {
            true => Vec::from_iter(own + 1..self.sizes.len()),
            false => Vec::from_iter((0..own).rev()),
        };
        if done.is_empty() {
            return input;
        }
        let period = done
            .iter()
            .map(|&digit| self.sizes[digit])
            .product::<usize>()
            * self.sizes[own];
        let turns = Node::index(shape, self.axis + own) * self.number(shape, done);
        let roots = turns.root(period, input.element().precision());
        match leg.kind {
            Kind::Forward => input * roots,
            _ => input * roots.conjugate(),
        }
    }

    /// The `result` of the forward transform of `leg`, as the stage after it must see it.
    pub(super) fn result(&self, leg: &Leg<'_>, result: Node) -> Node {
        let is_last = leg.axes[0].index + 1 == self.axis + self.sizes.len();
        match is_last && !leg.is_backward && !self.is_product {
            true => self.mirrored(&result),
            false => result,
        }
    }

    /// A filter's formula in digits. The arrays in it would be read with long strides, so each part
    /// that has any becomes a table in the order of the digits.
    fn formula(
        &self,
        planner: &mut Planner<'_>,
        value: &Node,
        copies: &mut Vec<Assignment>,
    ) -> Node {
        let (shape, mut follows) = (self.shape(value.shape(), &self.spectrum()), HashSet::new());
        for node in nodes([value]) {
            let is_spectrum = matches!(node.op(), Op::Placeholder);
            if is_spectrum
                || node
                    .operands()
                    .iter()
                    .any(|own| follows.contains(&own.id()))
            {
                if !is_spectrum && !matches!(node.op(), Op::Function(_)) {
                    return self.mirrored(&self.bins(value));
                }
                follows.insert(node.id());
            }
        }
        let mut table = |node: &Node| {
            let added = value.shape().len() - node.shape().len();
            if added > self.axis {
                return node.clone();
            }
            let node = node.reshape(&[&vec![1; added], node.shape()].concat());
            if node.shape()[self.axis] == 1 {
                return node.reshape(&self.shape(node.shape(), &vec![1; self.sizes.len()]));
            }
            let bins = self.bins(&node);
            let bins = if self.is_product {
                self.mirrored(&bins)
            } else {
                bins
            };
            if let Some(key) = node.constant_key() {
                return bins.precomputed("spectrum in digits", (key, self.clone()));
            } else if nodes([&node]).all(|node| node.as_array().is_none()) {
                return bins;
            }
            let scratch = planner.new_scratch(bins.shape(), 0..shape.len(), bins.element());
            copies.push(scratch.assign(bins));
            scratch.read()
        };
        let mut changed = rewrite(slice::from_ref(value), |old, operands| match old.op() {
            _ if !follows.contains(&old.id()) => old.clone(),
            Op::Placeholder => Node::placeholder(&shape, old.element()),
            _ => {
                let pairs = old.operands().iter().zip(operands);
                let own = pairs.map(|(old, new)| match follows.contains(&old.id()) {
                    true => new,
                    false => table(old),
                });
                old.rebuilt(own.collect(), &shape)
            }
        });
        match changed.remove(0) {
            product if self.is_product => product,
            value => self.mirrored(&value),
        }
    }
}

/// Whether a filter's formula only multiplies its spectrum by factors that vary along `axis`.
fn is_product(value: &Node, axis: usize) -> bool {
    let is_spectrum = |node: &Node| matches!(node.op(), Op::Placeholder);
    let (Op::Function(Function::Multiply), [a, b]) = (value.op(), value.operands()) else {
        return false;
    };
    let (spectrum, other) = if is_spectrum(a) { (a, b) } else { (b, a) };
    let own = (axis + other.shape().len()).checked_sub(value.shape().len());
    let is_apart = is_spectrum(spectrum) && !nodes([other]).any(is_spectrum);
    is_apart && own.is_some_and(|own| other.shape()[own] > 1)
}
