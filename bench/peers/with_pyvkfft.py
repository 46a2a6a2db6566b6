"""The jobs in VkFFT, through pyvkfft on CuPy arrays.

An inverse real transform may overwrite its input.

Filters use VkFFT's fused convolution. It runs in place, on arrays that are already padded, and
reads a complex spectrum for each item of the batch. It skips the padding for `same`, but not for
`full`, since what it does not read it does not write either. It has no inverse for long real rows,
so those that share a filter go in pairs, as complex rows. Real rows that are short, or have no
partner, take two transforms and a product instead.
"""

import ctypes
import math

import cupy
import torch
from jobs import Job, Run
from pyvkfft.cuda import VkFFTApp, vkfft_max_fft_dimensions, vkfft_version

# pyvkfft 2025.1.1 has no options for convolution. These are the byte offsets of 64-bit fields in
# the VkFFTConfiguration of VkFFT 1.3.4, built for 8 dimensions.
OFFSETS = {
    "kernel": 216,
    "performZeropadding": 944,
    "fft_zeropad_left": 1008,
    "fft_zeropad_right": 1072,
    "performConvolution": 1144,
    "coordinateFeatures": 1168,
}


class Convolution(VkFFTApp):
    """Its `fft` filters each item of `x`. The padding begins at `filled` along each axis."""

    def __init__(
        self,
        x: cupy.ndarray,
        spectra: cupy.ndarray,
        lengths: list[int],
        filled: list[int],
    ) -> None:
        self.spectra, self.kernel = spectra, ctypes.c_void_p(spectra.data.ptr)
        self.fields = {
            "kernel": [ctypes.addressof(self.kernel)],
            "performZeropadding": [int(a < b) for a, b in zip(filled, lengths)],
            "fft_zeropad_left": filled,
            "fft_zeropad_right": lengths,
            "performConvolution": [1],
            # With numberBatches, only the first item would be transformed back.
            "coordinateFeatures": [len(x)],
        }
        super().__init__(x.shape[1:], x.dtype, r2c=x.dtype.kind == "f")

    def _make_config(self) -> int:
        if (vkfft_version(), vkfft_max_fft_dimensions()) != ("1.3.4", 8):
            raise RuntimeError("the offsets are for another build of VkFFT")
        config: int = super()._make_config()
        for name, values in self.fields.items():
            field = (ctypes.c_uint64 * len(values)).from_address(config + OFFSETS[name])
            # VkFFT lists the fastest axis first.
            field[:] = [*reversed(values)]
        return config


def prepare(job: Job, tensor: torch.Tensor) -> Run | None:
    cupy.get_default_memory_pool().free_all_blocks()
    x = cupy.from_dlpack(tensor)
    match job.operation:
        case "fft" | "ifft" | "dct":
            dct = 2 if job.operation == "dct" else False
            app = VkFFTApp(x.shape, x.dtype, axes=job.axes, inplace=False, dct=dct)
            y = cupy.empty_like(x)
        case "rfft":
            app = VkFFTApp(x.shape, x.dtype, axes=job.axes, inplace=False, r2c=True)
            y = cupy.empty((*x.shape[:-1], x.shape[-1] // 2 + 1), x.dtype.char.upper())
        case "irfft":
            y = cupy.empty((*x.shape[:-1], 2 * x.shape[-1] - 2), x.dtype.char.lower())
            app = VkFFTApp(y.shape, y.dtype, axes=job.axes, inplace=False, r2c=True)
        case "circular" | "poisson" | "same" if can_fuse(job):
            return fused(job, len(x), tensor.dtype)
        case "full" if can_fuse(job) and len(x) % 2 == 0:
            return fused(job, math.prod(x.shape[:-1]) // 2, torch.complex64)
        case "full":
            return unfused(job)
        case _:
            return None
    transform = app.ifft if job.operation in ("ifft", "irfft") else app.fft
    return lambda: transform(x, y)


def can_fuse(job: Job) -> bool:
    """Planning divides by zero for rows that fit one block."""
    return len(job.axes) > 1 or job.padded()[0] >= 1 << 15


def fused(job: Job, count: int, dtype: torch.dtype) -> Run:
    lengths = job.padded()
    filled = list(job.shape[1:]) if job.operation == "same" else lengths
    shape = (count, *lengths[:-1], lengths[-1] + (0 if dtype.is_complex else 2))
    tensor = torch.randn(shape, dtype=dtype, device="cuda")
    x = cupy.from_dlpack(tensor)
    # A gain of -1 is easy to check, and keeps the values finite over many runs.
    spectra = torch.full((x.nbytes // 8,), -1, dtype=torch.complex64, device="cuda")
    app = Convolution(x, cupy.from_dlpack(spectra), lengths, filled)
    signal = tensor[(..., *map(slice, filled))]
    expected = -signal
    app.fft(x)
    if not torch.allclose(signal, expected, atol=1e-2):
        raise RuntimeError("the fused convolution gave a wrong result")
    return lambda: app.fft(x)


def unfused(job: Job) -> Run:
    shape = (*job.shape[:-1], job.padded()[0] + 2)
    x = cupy.from_dlpack(torch.randn(shape, device="cuda"))
    spectrum = cupy.from_dlpack(job.random_spectrum())
    app = VkFFTApp(x.shape, x.dtype, ndim=1, r2c=True)

    def run() -> cupy.ndarray:
        bins = app.fft(x)
        bins *= spectrum
        return app.ifft(bins)

    return run
