//! Arrays that depend only on a job's description: windows, twiddle factors and filter spectra.
//!
//! Each has a key. While any program on a device holds a constant, other programs that ask for the
//! same key share it, so a new shape computes and uploads nothing.

use std::any::Any;
use std::sync::Arc;

use super::{ArrayRef, Buffer, Node, Type};
use crate::array::ArrayLayout;
use crate::kernel::block::{BlockFft, Precision};
use crate::runtime::zeroed_vec;
use crate::{DeviceBuffer, Element, Result, Stream};

/// A value of any type that can be compared with others.
pub(crate) trait Key: Any + Send + Sync {
    fn equals(&self, other: &dyn Key) -> bool;
}

impl<T: Any + Send + Sync + PartialEq> Key for T {
    fn equals(&self, other: &dyn Key) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

pub(crate) struct Constant {
    pub name: &'static str,
    /// With the name, the type and the size, it determines the values.
    pub key: Arc<dyn Key>,
    pub element: Type,
    /// The fewest bytes that it has.
    pub bytes: usize,
    pub source: Source,
}

/// A part of a constant, which equals another if they have the same values.
struct Part(Arc<dyn Key>, &'static str, Type, usize, ArrayLayout);

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        (self.1, self.2, self.3, &self.4) == (other.1, other.2, other.3, &other.4)
            && Key::equals(&*self.0, &*other.0)
    }
}

type Upload = dyn Fn(&Stream) -> Result<DeviceBuffer<u8>> + Send + Sync;

/// How a constant is made.
pub(crate) enum Source {
    Upload(Box<Upload>),
    /// An expression of other constants.
    Computed(Node),
}

impl Node {
    /// A row-major constant.
    pub(crate) fn constant(
        name: &'static str,
        key: impl Key,
        element: Type,
        shape: &[usize],
        source: Source,
    ) -> Self {
        let constant = Constant {
            name,
            key: Arc::new(key),
            element,
            bytes: (shape.iter()).fold(element.bytes(), |bytes, &n| bytes.saturating_mul(n)),
            source,
        };
        ArrayRef::packed(Buffer::Constant(constant.into()), element, shape).read()
    }

    /// A constant that the host computes in `f64`. A complex one has its parts interleaved.
    pub(crate) fn table(
        name: &'static str,
        key: impl Key,
        element: Type,
        shape: &[usize],
        values: impl Fn() -> Result<Vec<f64>> + Send + Sync + 'static,
    ) -> Self {
        let upload = move |stream: &Stream| match (element, element.precision()) {
            (Type::Index, _) => upload_as(stream, &values()?, |value| value as i64),
            (_, Precision::Single) => upload_as(stream, &values()?, |value| value as f32),
            (_, Precision::Double) => stream.upload(&values()?)?.into_cast(),
        };
        Self::constant(name, key, element, shape, Source::Upload(Box::new(upload)))
    }

    /// The tables of a block FFT.
    pub(crate) fn twiddles(fft: &Arc<BlockFft>) -> Self {
        let element = Type::number(fft.problem().precision, true);
        let shape = [fft.tables().len() / element.bytes()];
        let owned = Arc::clone(fft);
        let upload = Source::Upload(Box::new(move |stream| stream.upload(owned.tables())));
        Self::constant("twiddles", Arc::clone(fft), element, &shape, upload)
    }

    /// What stands for its values, if it does nothing but read a constant.
    pub(crate) fn constant_key(&self) -> Option<impl Key + PartialEq + use<>> {
        let ArrayRef {
            buffer: Buffer::Constant(own),
            element,
            layout,
        } = self.as_array()?
        else {
            return None;
        };
        Some(Part(
            Arc::clone(&own.key),
            own.name,
            *element,
            own.bytes,
            layout.clone(),
        ))
    }

    /// The same values, computed once when the job is prepared.
    pub(crate) fn precomputed(&self, name: &'static str, key: impl Key) -> Self {
        let source = Source::Computed(self.clone());
        Self::constant(name, key, self.element(), self.shape(), source)
    }
}

fn upload_as<T: Element>(
    stream: &Stream,
    values: &[f64],
    convert: impl Fn(f64) -> T,
) -> Result<DeviceBuffer<u8>> {
    let mut converted = zeroed_vec(values.len())?;
    for (slot, &value) in converted.iter_mut().zip(values) {
        *slot = convert(value);
    }
    stream.upload(&converted)?.into_cast()
}
