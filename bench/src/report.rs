//! Prints measurements, as a table or as JSON.

use anyhow::{Result, ensure};
use cufft::Device;
use serde_json::json;

/// One measurement. Times are in milliseconds.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Tells the rows of one job apart. A job's main row has none.
    pub case: String,
    pub ours_ms: f64,
    pub baseline_ms: f64,
    pub floor_ms: f64,
    /// The relative L2 distance between our result and the baseline's.
    pub error: f64,
}

impl Row {
    pub fn named(self, case: String) -> Self {
        Self { case, ..self }
    }
}

/// No rounding in single precision comes near this, so a larger error is a wrong result.
const WRONG: f64 = 1e-4;
/// The same for the jobs on 16-bit numbers.
const WRONG_IN_16_BITS: f64 = 1e-2;

pub struct Report {
    device: String,
    is_json: bool,
}

impl Report {
    pub fn new(device: &Device, is_json: bool) -> Self {
        if !is_json {
            println!("{device}; milliseconds");
            println!("     ours  baseline     floor  ours/floor  speed-up    error  job");
        }
        let device = device.name().into();
        Self { device, is_json }
    }

    /// Prints every row, and fails if one has a wrong result.
    pub fn print(&self, job: &str, rows: &[Row]) -> Result<()> {
        for row in rows {
            let job = format!("{job} {}", row.case);
            let job = job.trim_end();
            let (ours, baseline, floor) = (row.ours_ms, row.baseline_ms, row.floor_ms);
            if self.is_json {
                let object = json!({
                    "job": job,
                    "ours_ms": ours,
                    "baseline_ms": baseline,
                    "floor_ms": floor,
                    "error": row.error,
                    "device": self.device,
                });
                println!("{object}");
            } else {
                let (passes, gain, error) = (ours / floor, baseline / ours, row.error);
                println!(
                    "{ours:9.4} {baseline:9.4} {floor:9.4} {passes:11.2} {gain:9.2} {error:8.1e}  {job}"
                );
            }
        }
        let limit = if job.contains("f16") {
            WRONG_IN_16_BITS
        } else {
            WRONG
        };
        let is_right = rows.iter().all(|row| row.error <= limit);
        ensure!(is_right, "the result differs from the baseline's");
        Ok(())
    }
}
