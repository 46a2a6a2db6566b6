//! Running a prepared or cached transform takes nothing from the heap.
#![cfg(feature = "fft")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cufft::expr::{self, Expr};
use cufft::fft::{Dct, Irfft, Rfft};
use cufft::{Complex32, Device, Result};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn later_calls_do_not_allocate() -> Result<()> {
    let stream = Device::cpu().stream()?;
    let (bins, mut samples) = (
        stream.zeros::<Complex32>(2 * 6 * 5)?,
        stream.zeros(2 * 6 * 8)?,
    );
    let mut prepared = Irfft::new().all_axes().build(&stream, [2, 6, 5])?;
    let mut cached = || {
        let (from, to) = (bins.shaped([2, 6, 5])?, samples.shaped_mut([2, 6, 8])?);
        Irfft::new().axes([1, 2]).apply_into(&stream, from, to)?;
        Dct::new(2).apply_in_place(&stream, &mut samples)
    };
    cached()?;
    let before = ALLOCATIONS.get();
    cached()?;
    prepared.execute(&bins, &mut samples)?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}

#[test]
fn a_built_expression_does_not_allocate() -> Result<()> {
    let stream = Device::cpu().stream()?;
    let (x, gain) = (Expr::<i16>::input([6, 8]), Expr::<f32>::scalar());
    let power = (x.roll(0, 1).transform(&Rfft::new()) * &gain).norm_sqr();
    let mut job = expr::build(&stream, (&x, &gain), (&power, &power.argmax(0)))?;
    let (samples, mut powers, mut peaks) = (stream.zeros(48)?, stream.zeros(30)?, stream.zeros(5)?);
    let before = ALLOCATIONS.get();
    job.execute((&samples, 2.0), (powers.shaped_mut([6, 5])?, &mut peaks))?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}
