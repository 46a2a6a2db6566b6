//! The loaded toolkit, checked against the GPU that is about to use it.

use cufft_sys::Toolkit;

use super::{Context, Library};
use crate::Result;

impl Context {
    /// The process-wide toolkit, unless it is too new for the driver or for this GPU.
    ///
    /// Call it before work goes to cuFFT, which reports such a mismatch with the same status as a
    /// lack of memory.
    pub(crate) fn toolkit(&self) -> Result<&'static Toolkit> {
        if let Some(toolkit) = self.toolkit.get() {
            return Ok(toolkit);
        }
        let toolkit = Library::Cufft.load(|| -> Result<_> {
            let toolkit = Toolkit::load()?;
            toolkit.check_gpu(self.device as usize)?;
            Ok(toolkit)
        })?;
        Ok(self.toolkit.get_or_init(|| toolkit))
    }
}
