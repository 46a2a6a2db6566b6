//! Runs a kernel of its own between two plans, to take the derivative of a periodic signal.

use std::f32::consts::TAU;

use cufft::runtime::{Dimensions, Kernel};
use cufft::{Complex32, Device, Direction, Plan, Result};

const N: usize = 1024;

const SOURCE: &str = r#"
    extern "C" __global__ void differentiate(float2* bins, int n) {
        const int k = blockIdx.x * blockDim.x + threadIdx.x;
        const float factor = float(2 * k < n ? k : k - n) / n;
        if (k < n) bins[k] = {-bins[k].y * factor, bins[k].x * factor};
    }"#;

fn main() -> Result<()> {
    let stream = Device::cuda(0)?.stream()?;
    let wave = Vec::from_iter((0..N).map(|i| Complex32::cis(3.0 * TAU * i as f32 / N as f32)));
    let mut data = stream.upload(&wave)?;
    let mut plan = Plan::<Complex32, Complex32>::new(&stream, [N])?;
    let kernel = Kernel::compile(stream.device(), SOURCE, "differentiate")?;

    plan.execute_in_place(&mut data, Direction::Forward)?;
    let launch = kernel.on(&stream).write(&mut data).value(N as i32);
    // SAFETY: these are the kernel's parameters, and it touches only the `N` bins of an aligned buffer.
    unsafe { launch.enqueue(Dimensions::covering(N)) }?;
    plan.execute_in_place(&mut data, Direction::Inverse)?;

    let ratio = stream.download(&data)?[100] / wave[100];
    println!("the derivative of exp(3ix) is {ratio:.3} times itself");
    assert!((ratio - Complex32::new(0.0, 3.0)).norm() < 1e-2);
    Ok(())
}
