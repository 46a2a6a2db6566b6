//! Asks a device what it offers a block.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Mutex;

use cufft_sys::driver::{CUdevice_attribute as Attribute, CUresult};

use super::block::Resources;
use crate::backend::{Context, lock};
use crate::runtime::{Grid, Module};
use crate::{Device, Result};

/// The largest cluster that a kernel may have without opting in to more.
const PORTABLE_CLUSTER: usize = 8;

/// What `device` offers a block, or `None` for the CPU.
pub(crate) fn resources(device: &Device) -> Result<Option<Resources>> {
    // The driver takes up to milliseconds to report a clock rate.
    static KNOWN: Mutex<BTreeMap<i32, Resources>> = Mutex::new(BTreeMap::new());
    let Some(context) = device.context() else {
        return Ok(None);
    };
    let mut resources = match lock(&KNOWN).entry(context.device) {
        Entry::Occupied(entry) => *entry.get(),
        Entry::Vacant(entry) => *entry.insert(query(context)?),
    };
    if resources.max_cluster > 1 {
        resources.max_cluster = match context.max_cluster.get() {
            Some(&known) => known,
            None => {
                let size = query_max_cluster(device, &resources)?;
                *context.max_cluster.get_or_init(|| size)
            }
        };
    }
    Ok(Some(resources))
}

/// A MIG slice, or a context with few multiprocessors, has smaller clusters than its GPU. The driver
/// tells the size only for a kernel, so this asks about an empty one that fills a multiprocessor.
fn query_max_cluster(device: &Device, resources: &Resources) -> Result<usize> {
    const EMPTY: &[u8] =
        b".version 7.8\n.target sm_90\n.address_size 64\n.entry empty() { ret; }\n\0";
    const NO_JIT: [CUresult; 2] = [
        CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
        CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED,
    ];
    let grid = Grid {
        blocks: PORTABLE_CLUSTER,
        threads: 1024,
        shared_bytes: resources.shared_per_block,
    };
    // SAFETY: the image is terminated PTX.
    match unsafe { Module::load(device, EMPTY, c"empty", grid.shared_bytes) } {
        Err(error) if NO_JIT.iter().any(|status| error.code() == Some(status.0)) => Ok(1),
        kernel => Ok(kernel?.max_cluster(grid)?.clamp(1, PORTABLE_CLUSTER)),
    }
}

fn query(context: &Context) -> Result<Resources> {
    let get = |attribute| context.attribute(attribute);
    let multiprocessors = get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let cycles = multiprocessors * get(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
    // The bus, whose width is in bits, transfers twice in each of its own cycles.
    let bytes = get(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?
        * get(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?
        / 4;
    Ok(Resources {
        shared_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        shared_per_multiprocessor: get(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        )?,
        threads_per_multiprocessor: get(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?,
        multiprocessors,
        cache_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        // A GPU that shares the host's memory may report no rate.
        memory_bytes_per_kilocycle: (1000 * bytes / cycles.max(1)).clamp(2000, 40000),
        double_slowdown: get(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        max_cluster: match get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? {
            9.. => PORTABLE_CLUSTER,
            _ => 1,
        },
    })
}
