//! Puts constants on a device, once for all the programs that use them.

use std::sync::{Arc, Mutex, Weak};

use super::{Binding, Parameter, Program, Specialization, Target, Workspace, plan};
use crate::array::ArrayLayout;
use crate::axes::count;
use crate::backend::{lock, refuse_during_capture};
use crate::error::check_min_len;
use crate::ir::{Constant, Key, Node, Source, with_type};
use crate::kernel::tuning::HOST_CONSTANT_ELEMENTS;
use crate::{Device, DeviceBuffer, Result, Scalar, Stream};

/// A constant on a device. Nothing writes it, and any stream can read it without waiting.
pub(super) struct Resident {
    pub buffer: DeviceBuffer<u8>,
    key: Arc<dyn Key>,
}

/// What tells most constants apart without a look at their keys. It starts with the context's handle,
/// since the constants of a borrowed context must not be held by another's jobs.
type Tag = (usize, usize, &'static str, crate::ir::Type);

static RESIDENTS: Mutex<Vec<(Tag, Weak<Resident>)>> = Mutex::new(Vec::new());

/// Finds `constant` on the stream's device, or makes it.
pub(super) fn resident(stream: &Stream, constant: &Constant) -> Result<Arc<Resident>> {
    let context = stream.device().as_raw().addr();
    let tag = (context, constant.bytes, constant.name, constant.element);
    // One of these may be the last owner, so they are dropped outside the lock.
    let candidates: Vec<_> = (lock(&RESIDENTS).iter())
        .filter(|(other, _)| *other == tag)
        .filter_map(|(_, resident)| resident.upgrade())
        .collect();
    let is_wanted = |resident: &Arc<Resident>| Key::equals(&*resident.key, &*constant.key);
    if let Some(found) = candidates.into_iter().find(is_wanted) {
        return Ok(found);
    }
    refuse_during_capture("preparing a job")?;
    let mut buffer = match &constant.source {
        Source::Upload(upload) => upload(stream),
        Source::Computed(value) => with_type!(constant.element, T => compute::<T>(stream, value)),
    }?;
    check_min_len(constant.name, constant.bytes, buffer.len())?;
    stream.synchronize()?;
    buffer.forget_writes();
    let key = Arc::clone(&constant.key);
    let resident = Arc::new(Resident { buffer, key });
    let mut residents = lock(&RESIDENTS);
    residents.retain(|(_, resident)| resident.strong_count() > 0);
    residents.push((tag, Arc::downgrade(&resident)));
    Ok(resident)
}

fn compute<T: Scalar>(stream: &Stream, value: &Node) -> Result<DeviceBuffer<u8>> {
    // It may have more axes than a user's array may, but of one entry.
    let shape = value.shape();
    count(
        "table",
        &Vec::from_iter(shape.iter().copied().filter(|&extent| extent != 1)),
    )?;
    let layout = ArrayLayout::nested(shape, 0..shape.len());
    if stream.device().is_cuda() && layout.count() <= HOST_CONSTANT_ELEMENTS {
        let cpu = Device::cpu().stream()?;
        return stream.upload(&cpu.download(&compute::<T>(&cpu, value)?)?);
    }
    #[cfg(all(test, unix))]
    if super::tests::EMULATED.get().is_some() {
        return super::tests::planned_for(None, || compute::<T>(stream, value));
    }
    let parameter = Parameter::new(value.element(), &layout, true);
    let job = parameter.array(0).assign(value.clone()).into();
    let target = Target::new(stream.device(), Specialization::Shared)?;
    let mut program = Program::new(stream, plan(job, vec![parameter], &target)?, None)?;
    let mut buffer = stream.zeros::<T>(layout.count())?;
    let output = Binding::output("constant", stream, &mut buffer, &layout)?;
    program.run(stream, &[output], &[], &mut Workspace::default())?;
    buffer.into_cast()
}
