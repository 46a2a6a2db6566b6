//! Formulas around transforms, and reductions.

use std::f64::consts::PI;

use anyhow::Result;
use cufft::{Complex64, DeviceBuffer, Element};
use rustfft::FftPlanner;

use super::{Baseline, Plain, sample};

const COMPLEX: [&str; 2] = ["C", "C"];

/// Defines `a` as element `i` of the input times that of the table, which repeats after `period`.
fn product(period: usize) -> String {
    format!(
        "const C u = x[i], w = ((const C*)t)[unsigned(i) % {period}], a = {{u.x * w.x - u.y * w.y, u.x * w.y + u.y * w.x}};"
    )
}

impl Plain<'_> {
    fn copy_of<T: Element>(&self, buffer: &DeviceBuffer<T>) -> Result<DeviceBuffer<u8>> {
        let mut copy = self.stream.zeros(buffer.len())?;
        self.stream.copy(buffer, &mut copy)?;
        Ok(copy.into_cast()?)
    }

    /// The unscaled transform of all axes but the first, times real or complex `gains`, and back.
    pub fn filter<T: Element>(
        &self,
        shape: &[usize],
        is_complex: bool,
        gains: &DeviceBuffer<T>,
    ) -> Result<Baseline> {
        let ((sample, _), bins) = (sample(is_complex), gains.len());
        let body = match size_of::<T>() == self.bytes {
            true => format!(
                "const C u = x[i]; const R w = t[unsigned(i) % {bins}]; y[i] = C{{u.x * w, u.y * w}};"
            ),
            false => product(bins) + "y[i] = a;",
        };
        let multiply = self.map_with(COMPLEX, shape[0] * bins, self.copy_of(gains)?, &body)?;
        let spectrum = self
            .transform([sample, "C"], shape, false)?
            .then_in_place(multiply);
        let inverse = self.transform(["C", sample], shape, true)?;
        match is_complex {
            true => Ok(spectrum.then_in_place(inverse)),
            false => self.through(spectrum, 2 * shape[0] * bins, inverse),
        }
    }

    /// Combines the reals along the middle axis by the C++ `combine` of `a` and `b`, 64 at a time, and
    /// multiplies by `factor`.
    pub fn reduce(
        &self,
        [outer, n, inner]: [usize; 3],
        combine: &str,
        factor: f64,
    ) -> Result<Baseline> {
        let parts = n.div_ceil(64);
        let last_factor = if parts == 1 { factor } else { 1.0 };
        let body = format!(
            "const long long first = i % ({parts} * {inner}); x += i / ({parts} * {inner}) * {n} * {inner}; R a = x[first];
             for (long long j = first + {parts} * {inner}; j < {n}ll * {inner}; j += {parts} * {inner}) {{ const R b = x[j]; a = {combine}; }}
             y[i] = a * R({last_factor:e});"
        );
        let level = self.map(["R", "R"], outer * parts * inner, &body)?;
        match parts {
            1 => Ok(level),
            _ => self.through(
                level,
                outer * parts * inner,
                self.reduce([outer, parts, inner], combine, factor)?,
            ),
        }
    }

    /// The powers of the spectra of rows of `n`, from the C++ type `input`, under `window`, and `then`.
    pub fn powers(
        &self,
        [rows, n]: [usize; 2],
        input: &str,
        window: &[f64],
        then: Baseline,
    ) -> Result<Baseline> {
        let body = format!(
            "const auto u = x[i]; const R w = t[unsigned(i) % {n}]; y[i] = C{{u.x * w, u.y * w}};"
        );
        let windowed = self.map_with([input, "C"], rows * n, self.table(window)?, &body)?;
        let spectra = windowed.then_in_place(self.fft(&[rows, n], false)?);
        let power = self.map(
            ["C", "R"],
            rows * n,
            "const C u = x[i]; y[i] = u.x * u.x + u.y * u.y;",
        )?;
        self.through(self.through(spectra, 2 * rows * n, power)?, rows * n, then)
    }

    /// The centred orthonormal inverse of squares of an even side `n`. A shift is a change of sign.
    pub fn centred(&self, count: usize, n: usize) -> Result<Baseline> {
        let signs = |factor: f64| {
            let body = format!(
                "const unsigned j = i; const R s = (j / {n} + j) % 2 ? -{factor:e} : {factor:e}; const C u = x[i]; y[i] = C{{u.x * s, u.y * s}};"
            );
            self.map(COMPLEX, count * n * n, &body)
        };
        let inverse = self.transform(COMPLEX, &[count, n, n], true)?;
        Ok(signs(1.0)?
            .then_in_place(inverse)
            .then_in_place(signs(1.0 / n as f64)?))
    }

    /// One step of ptychography, with an unscaled inverse.
    pub fn ptychography<T: Element, R: Element>(
        &self,
        shape: &[usize],
        probe: &DeviceBuffer<T>,
        amplitudes: &DeviceBuffer<R>,
    ) -> Result<Baseline> {
        let count = amplitudes.len();
        let lit = self.map_with(
            COMPLEX,
            count,
            self.copy_of(probe)?,
            &(product(probe.len()) + "y[i] = a;"),
        )?;
        let body = "const C u = x[i]; const R s = t[i] / (sqrt(u.x * u.x + u.y * u.y) + R(1e-6)); y[i] = C{u.x * s, u.y * s};";
        Ok(lit
            .then_in_place(self.transform(COMPLEX, shape, false)?)
            .then_in_place(self.map_with(COMPLEX, count, self.copy_of(amplitudes)?, body)?)
            .then_in_place(self.transform(COMPLEX, shape, true)?))
    }

    /// A filter, and then `v·exp(0.1i·|v|²)`.
    pub fn split_step<T: Element>(
        &self,
        shape: &[usize],
        phases: &DeviceBuffer<T>,
    ) -> Result<Baseline> {
        let body = "const C v = x[i]; R s, c; sincos(R(0.1) * (v.x * v.x + v.y * v.y), &s, &c); y[i] = C{v.x * c - v.y * s, v.x * s + v.y * c};";
        Ok(self.filter(shape, true, phases)?.then_in_place(self.map(
            COMPLEX,
            shape.iter().product(),
            body,
        )?))
    }

    /// The real transform of rows of `bf16`, through `f32`.
    pub fn bfloat_rfft(&self, [rows, n]: [usize; 2]) -> Result<Baseline> {
        let bins = rows * (n / 2 + 1);
        let widen = "const unsigned u = x[i]; y[i] = C{__uint_as_float(u << 16), __uint_as_float(u & 0xffff0000)};";
        let narrow = "const C u = x[i]; y[i] = (__float_as_uint(u.x) + 0x8000) >> 16 | (__float_as_uint(u.y) + 0x8000) & 0xffff0000;";
        let spectra = self.through(
            self.map(["unsigned", "C"], rows * n / 2, widen)?,
            rows * n,
            self.rfft(&[rows, n])?,
        )?;
        self.through(
            spectra,
            2 * bins,
            self.map(["C", "unsigned"], bins, narrow)?,
        )
    }

    /// The analytic signal of rows of an even length.
    pub fn hilbert(&self, [rows, n]: [usize; 2]) -> Result<Baseline> {
        let bins = n / 2 + 1;
        let body = format!(
            "const unsigned k = unsigned(i) % {n}; const R s = R(k == 0 || 2 * k == {n} ? 1 : 2) / {n};
             const C u = k < {bins} ? x[unsigned(i) / {n} * {bins} + k] : C{{}}; y[i] = C{{u.x * s, u.y * s}};"
        );
        let one_sided = self.through(
            self.rfft(&[rows, n])?,
            2 * rows * bins,
            self.map(["C", "C"], rows * n, &body)?,
        )?;
        Ok(one_sided.then_in_place(self.transform(COMPLEX, &[rows, n], true)?))
    }

    /// `n` bins from `low` to `high` cycles a sample, of rows of `n`, by Bluestein's algorithm.
    pub fn zoom(&self, [rows, n]: [usize; 2], low: f64, high: f64) -> Result<Baseline> {
        let length = (2 * n).next_power_of_two();
        let chirp = |k: usize| Complex64::cis(-PI * (high - low) / n as f64 * (k * k) as f64);
        let mut filter =
            Vec::from_iter((0..length).map(|k| chirp(k.min(length - k)).conj() / length as f64));
        FftPlanner::new()
            .plan_fft_forward(length)
            .process(&mut filter);
        let table = |values: &[Complex64]| {
            self.table(&Vec::from_iter(values.iter().flat_map(|z| [z.re, z.im])))
        };
        let before =
            Vec::from_iter((0..n).map(|k| chirp(k) * Complex64::cis(-2.0 * PI * low * k as f64)));
        let resize = |from: usize, to: usize, factors: &[Complex64]| {
            let body = format!(
                "const unsigned k = unsigned(i) % {to}; C u = {{}}, w = {{}};
                 if (k < {n}) u = x[unsigned(i) / {to} * {from} + k], w = ((const C*)t)[k];
                 y[i] = C{{u.x * w.x - u.y * w.y, u.x * w.y + u.y * w.x}};"
            );
            self.map_with(COMPLEX, rows * to, table(factors)?, &body)
        };
        let multiply = self.map_with(
            COMPLEX,
            rows * length,
            table(&filter)?,
            &(product(length) + "y[i] = a;"),
        )?;
        let convolved = resize(n, length, &before)?
            .then_in_place(self.transform(COMPLEX, &[rows, length], false)?)
            .then_in_place(multiply)
            .then_in_place(self.transform(COMPLEX, &[rows, length], true)?);
        self.through(
            convolved,
            2 * rows * length,
            resize(length, n, &Vec::from_iter((0..n).map(chirp)))?,
        )
    }
}
