//! The check refuses each kind of mistake that a planner could make.

use super::*;
use crate::exec::check::Checked;
use crate::exec::pass::{Operand, Role};
use crate::fft::Rfft;
use crate::ir::Buffer;
use crate::signal::{Stft, Welch};

/// A map from the input and the window to scratch, cuFFT to other scratch, and a map to the output,
/// for each of several chunks.
fn spectrogram() -> PassList {
    let target = Target {
        scratch_bytes: 20_000,
        ..built()
    };
    let list = case::<f32, _>(Stft::new(64).route(Route::General).power(), &[6, 400]).plan(target);
    assert_eq!(
        (
            list.phases.len(),
            list.phases[0].repeats(),
            list.passes().count()
        ),
        (1, 6, 3)
    );
    list
}

/// Operand `number` of `pass`. A negative number counts from the end.
fn operand(list: &mut PassList, pass: usize, number: isize) -> &mut Operand {
    let operands = &mut list.phases[0].passes[pass].operands;
    let number = number.rem_euclid(operands.len() as isize) as usize;
    &mut operands[number]
}

fn scratch_of(list: &mut PassList, pass: usize) -> usize {
    match operand(list, pass, -1).array.buffer {
        Buffer::Scratch(scratch) => scratch,
        _ => panic!("the pass writes scratch"),
    }
}

#[track_caller]
fn assert_refused(mut list: PassList, problem: &str, mistake: impl FnOnce(&mut PassList)) {
    mistake(&mut list);
    let message = Checked::new(list).err().expect("it is refused").to_string();
    assert!(message.contains(problem), "{message}");
}

#[test]
fn the_plan_without_a_mistake_passes() {
    assert!(Checked::new(spectrogram()).is_ok());
}

#[test]
fn an_operand_outside_its_buffer_is_refused() {
    let refused = |mistake: &dyn Fn(&mut PassList)| {
        assert_refused(spectrogram(), "outside its buffer", mistake)
    };
    refused(&|list| operand(list, 2, -1).array.layout.offset += 1);
    refused(&|list| *operand(list, 0, 0).array.layout.shape.last_mut().unwrap() += 1);
    refused(&|list| operand(list, 0, 0).chunk_strides[0] *= -1);
    refused(&|list| operand(list, 0, 1).array.layout.offset = 1);
    refused(&|list| list.phases[0].chunks[0].count += 1);
    refused(&|list| list.phases[0].chunks[0].start = 1);
    refused(&|list| list.parameters[1].layout.shape[0] -= 1);
    refused(&|list| {
        let scratch = scratch_of(list, 1);
        list.scratch[scratch].end -= 1;
    });
    assert_refused(spectrogram(), "does not exist", |list| {
        operand(list, 0, 0).array.buffer = Buffer::Argument(2)
    });
}

#[test]
fn scratch_that_is_read_before_it_is_written_is_refused() {
    let refused = |mistake: &dyn Fn(&mut PassList)| {
        assert_refused(spectrogram(), "before it is written", mistake)
    };
    refused(&|list| drop(list.phases[0].passes.remove(0)));
    refused(&|list| list.phases[0].passes.swap(1, 2));
    refused(&|list| operand(list, 0, -1).array.layout.shape[2] -= 1);
}

#[test]
fn scratch_that_another_pass_has_overwritten_is_refused() {
    let list = case::<f32, _>(Welch::new().route(Route::General), &[6, 4000]).plan(built());
    // The means, which the next pass reads, go where the samples are about to be written.
    assert_refused(list, "overwrites what it still reads", |list| {
        let (means, samples) = (scratch_of(list, 0), scratch_of(list, 1));
        let start = list.scratch[samples].start;
        list.scratch[means] = start..start + list.scratch[means].len();
    });
    assert_refused(spectrogram(), "before it is written", |list| {
        let mut again = spectrogram();
        let (samples, spectra) = (scratch_of(list, 0), scratch_of(list, 1));
        list.phases[0]
            .passes
            .insert(2, again.phases[0].passes.remove(0));
        let start = list.scratch[spectra].start;
        list.scratch
            .push(start..start + list.scratch[samples].len());
        let added = list.scratch.len() - 1;
        operand(list, 2, -1).array.buffer = Buffer::Scratch(added);
    });
}

#[test]
fn rows_that_are_filled_by_two_phases_need_both() {
    let welch = || {
        let target = Target {
            scratch_bytes: 300_000,
            ..built()
        };
        case::<f32, _>(Welch::new().route(Route::General), &[2, 7, 4000]).plan(target)
    };
    assert_eq!(welch().phases.len(), 3);
    assert!(Checked::new(welch()).is_ok());
    for phase in 0..2 {
        assert_refused(welch(), "before it is written", |list| {
            drop(list.phases.remove(phase))
        });
    }
}

#[test]
fn a_wrong_write_is_refused() {
    assert_refused(spectrogram(), "read-only", |list| {
        list.parameters[1].is_writable = false
    });
    assert_refused(spectrogram(), "read-only", |list| {
        operand(list, 0, 1).role = Role::Overwritten
    });
    assert_refused(spectrogram(), "overlaps itself", |list| {
        operand(list, 2, -1).array.layout.strides[1] = 1
    });
    assert_refused(spectrogram(), "overwrites what it still reads", |list| {
        operand(list, 2, 0).array = operand(list, 2, -1).array.clone();
    });
}

#[test]
fn calls_that_cufft_could_not_take_are_refused() {
    let rfft = || case::<f32, _>(Rfft::new(), &[6, 64]).plan(built());
    assert_refused(rfft(), "misaligned", |list| {
        list.parameters[0].is_aligned = false
    });
    assert_refused(rfft(), "reaches past", |list| {
        operand(list, 0, 1).array.layout.shape[0] -= 1
    });
    assert_refused(rfft(), "wrong operands", |list| {
        drop(list.phases[0].passes[0].operands.pop())
    });
}

#[test]
fn real_rows_share_memory_with_their_own_bins_only() {
    let in_place = || {
        let layout = ArrayLayout::packed([5, 33]).unwrap();
        let bins = Parameter::new(
            Type::Number(<crate::Complex32 as crate::plan::Number>::TYPE),
            &layout,
            true,
        );
        let job = Rfft::new()
            .route(Route::Fused)
            .lower(&[bins.array(0)], &built());
        plan(job.unwrap(), vec![bins], &built()).unwrap()
    };
    assert_eq!(in_place().passes().count(), 1);
    assert!(Checked::new(in_place()).is_ok());
    assert_refused(in_place(), "overwrites", |list| {
        operand(list, 0, 1).array.layout.strides[0] = 64
    });
    assert_refused(in_place(), "overwrites", |list| {
        operand(list, 0, 1).array.layout.offset = 2
    });
}
