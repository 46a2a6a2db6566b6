//! The jobs, by name.

mod array;
mod convolution;
mod expressions;
mod fused;
mod host;
mod large;
mod new_shapes;
mod plan;
mod preparation;
mod spectra;
mod sweep;

use anyhow::Result;

use crate::measure::Bench;
use crate::report::Row;

/// A job's name, and what measures it.
pub type Job = (&'static str, fn(&Bench) -> Result<Vec<Row>>);

/// Every job, in the order of the report.
pub fn all() -> Vec<Job> {
    let levels: &[&[Job]] = &[
        // One line for each file of jobs.
        plan::JOBS,
        fused::JOBS,
        convolution::JOBS,
        spectra::JOBS,
        expressions::JOBS,
        large::JOBS,
        array::JOBS,
        sweep::JOBS,
        preparation::JOBS,
        new_shapes::JOBS,
        host::JOBS,
    ];
    levels.concat()
}
