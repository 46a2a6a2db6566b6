//! Convolution: pad, transform, multiply, transform back, crop.

use std::fmt::Write;

use anyhow::Result;
use cufft::fft::next_fast_len;
use cufft::signal::Mode;
use cufft::{DeviceBuffer, Scalar};

use super::{Baseline, Plain, sample};
use crate::baseline::{RawPlan, Side, address};

impl Plain<'_> {
    /// Whole arrays of `shape`, whose first axis is the batch, with a `filter` no larger, of `taps`. If it
    /// holds several filters, the arrays take them in turn.
    pub fn convolution<T: Scalar>(
        &self,
        shape: &[usize],
        (filter, taps): (&DeviceBuffer<T>, &[usize]),
        mode: Mode,
    ) -> Result<Baseline> {
        let ((sample, parts), batch, lengths) = (sample(T::IS_COMPLEX), shape[0], &shape[1..]);
        let (mut padded, mut kept, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (&n, &m) in lengths.iter().zip(taps) {
            let (len, skip) = match mode {
                Mode::Full => (n + m - 1, 0),
                Mode::Same => (n, (m - 1) / 2),
                Mode::Valid => (n - m + 1, m - 1),
                _ => (n, 0),
            };
            // What wraps round may land only on results that are skipped.
            let fast = 2 * next_fast_len((n + m - 1 - skip).div_ceil(2))?;
            padded.push(if mode == Mode::Circular { n } else { fast });
            kept.push(len);
            skipped.push(skip);
        }
        let (points, whole) = (
            padded.iter().product::<usize>(),
            [&[batch], &padded[..]].concat(),
        );
        let forward = self.transform([sample, "C"], &whole, false)?;
        let filtering = self.filtering(forward, &whole, (filter, taps))?;
        if padded == lengths && padded == kept {
            return Ok(filtering);
        }
        let pad = self.resize(sample, batch, [lengths, &padded], &[])?;
        let crop = self.resize(sample, batch, [&padded, &kept], &skipped)?;
        let filtered = self.through(pad, batch * points * parts, filtering)?;
        self.through(filtered, batch * points * parts, crop)
    }

    /// The full convolution of one real signal, by overlap-save in blocks of `block`.
    pub fn overlap_save(
        &self,
        len: usize,
        filter: &DeviceBuffer<f32>,
        block: usize,
    ) -> Result<Baseline> {
        let (lead, bins) = (filter.len() - 1, block / 2 + 1);
        let step = block - lead;
        let count = (len + lead).div_ceil(step);
        let (real, complex) = ([block], [bins]);
        let sides = [(&real, step), (&complex, bins)].map(|(embed, distance)| Side {
            embed,
            stride: 1,
            distance,
        });
        let plan = RawPlan::with_layout(
            self.stream,
            self.kind(["R", "C"]),
            &real,
            count,
            Some(sides),
        )?;
        // SAFETY: the promise of `run`.
        let forward = Baseline(Box::new(move |x, y| unsafe { plan.execute(x, y, -1) }));
        let filtering = self.filtering(forward, &[count, block], (filter, &[filter.len()]))?;
        let pad = self.map(["R", "R"], len, &format!("y[i + {lead}] = x[i];"))?;
        let crop = format!("y[i] = x[i + (unsigned(i) / {step} + 1) * {lead}];");
        let filtered = self.through(pad, count * step + lead, filtering)?;
        self.through(
            filtered,
            count * block,
            self.map(["R", "R"], len + lead, &crop)?,
        )
    }

    /// Multiplies the spectra that `forward` gives, of arrays of `shape`, and transforms them back.
    fn filtering<T: Scalar>(
        &self,
        forward: Baseline,
        shape: &[usize],
        (filter, taps): (&DeviceBuffer<T>, &[usize]),
    ) -> Result<Baseline> {
        let ((sample, parts), lengths) = (sample(T::IS_COMPLEX), &shape[1..]);
        let (points, last) = (lengths.iter().product::<usize>(), shape[shape.len() - 1]);
        let bins = if T::IS_COMPLEX {
            points
        } else {
            points / last * (last / 2 + 1)
        };

        let filters = filter.len() / taps.iter().product::<usize>();
        let (gains, period) = (self.reals(2 * filters * bins)?, filters * bins);
        let pad = self.resize(sample, filters, [taps, lengths], &[])?;
        let transform = self.transform([sample, "C"], &[&[filters], lengths].concat(), false)?;
        let spectrum = self.through(pad, filters * points * parts, transform)?;
        spectrum.0(address(filter, self.stream)?, address(&gains, self.stream)?)?;
        self.stream.synchronize()?;

        let body = format!(
            "const C a = x[i], b = ((const C*)t)[unsigned(i) % {period}]; const R s = R(1) / {points};
             y[i] = C{{s * (a.x * b.x - a.y * b.y), s * (a.x * b.y + a.y * b.x)}};"
        );
        let product =
            forward.then_in_place(self.map_with(["C", "C"], shape[0] * bins, gains, &body)?);
        let inverse = self.transform(["C", sample], shape, true)?;
        match T::IS_COMPLEX {
            true => Ok(product.then_in_place(inverse)),
            false => self.through(product, 2 * shape[0] * bins, inverse),
        }
    }

    /// Copies arrays of one shape into arrays of another, from `skipped` entries along each axis.
    fn resize(
        &self,
        sample: &str,
        batch: usize,
        [from, to]: [&[usize]; 2],
        skipped: &[usize],
    ) -> Result<Baseline> {
        let mut body = String::from("unsigned rest = i, at = 0, entry; bool is_inside = true;");
        let mut step = 1;
        for (axis, (from, to)) in from.iter().zip(to).enumerate().rev() {
            let skip = skipped.get(axis).unwrap_or(&0);
            write!(
                body,
                "entry = rest % {to} + {skip}, rest /= {to}, at += entry * {step}, is_inside &= entry < {from};"
            )?;
            step *= from;
        }
        write!(
            body,
            "y[i] = is_inside ? x[rest * {step} + at] : {sample}{{}};"
        )?;
        self.map([sample; 2], batch * to.iter().product::<usize>(), &body)
    }
}
