"""The jobs of cufft-bench that run on device memory, described for the peers."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

ELEMENTS = 1 << 26

Run = Callable[[], object]


@dataclass(frozen=True)
class Job:
    operation: str
    shape: tuple[int, ...]
    axes: tuple[int, ...] = (-1,)
    taps: tuple[int, ...] = ()
    """The shape of a convolution's filter."""
    window: int = 0
    hop: int = 0
    is_double: bool = False

    def random_input(self) -> torch.Tensor:
        is_complex = self.operation in ("fft", "ifft", "irfft", "circular")
        dtype = torch.complex64 if is_complex else torch.float32
        if self.is_double:
            dtype = torch.promote_types(dtype, torch.float64)
        return torch.randn(self.shape, dtype=dtype, device="cuda")

    def random_filter(self, like: torch.Tensor) -> torch.Tensor:
        return torch.randn(self.taps, dtype=like.dtype, device="cuda")

    def random_spectrum(self) -> torch.Tensor:
        """The prepared half spectrum of a real filter."""
        *lengths, last = self.padded()
        shape = (*self.taps[: -len(self.axes)], *lengths, last // 2 + 1)
        dtype = torch.float32 if self.operation == "poisson" else torch.complex64
        return torch.randn(shape, dtype=dtype, device="cuda")

    def kept(self) -> list[slice]:
        """Where a filter's result lies along the transformed axes."""
        sizes = [(self.shape[axis], self.taps[axis]) for axis in self.axes]
        if self.operation == "same":
            return [slice((m - 1) // 2, (m - 1) // 2 + n) for n, m in sizes]
        return [slice(n + m - 1 if self.operation == "full" else n) for n, m in sizes]

    def padded(self) -> list[int]:
        """The lengths of a filter's transforms, as in the raw cuFFT baseline."""
        return [fast_length(part.stop) for part in self.kept()]


def fast_length(least: int) -> int:
    """The next even length with no prime factor over 7."""
    return next(n for n in itertools.count(least + least % 2, 2) if 210**64 % n == 0)


def rows_of(length: int, operation: str = "fft") -> Job:
    return Job(operation, (ELEMENTS // length, length), taps=(length,))


def batch(operation: str, *shape: int) -> Job:
    """Works on all the axes but the first. A filter is as large as one item."""
    return Job(operation, shape, tuple(range(1 - len(shape), 0)), taps=shape[1:])


SAMPLES = (64, 1 << 20)
JOBS = {
    "ifft-1024": rows_of(1024, "ifft"),
    "irfft-1024": Job("irfft", (131072, 513)),
    "irfft-16384": Job("irfft", (8192, 8193)),
    "rfft-400": Job("rfft", (335544, 400)),
    **{f"fft-{length}": rows_of(length) for length in (127, 1009, 4099, 8191, 32768)},
    "fft-axis": Job("fft", (256, 512, 512), axes=(1,)),
    "fft2-64": Job("fft", (16384, 64, 64), axes=(1, 2)),
    "fft2-128": Job("fft", (4096, 128, 128), axes=(1, 2)),
    "fft3-512": Job("fft", (512, 512, 512), axes=(0, 1, 2)),
    "dct-1024": rows_of(1024, "dct"),
    **{f"conv-{length}": rows_of(length, "circular") for length in (1024, 4096, 16384)},
    **{f"fir-{taps}": Job("fir", (ELEMENTS,), taps=(taps,)) for taps in (129, 1025)},
    "conv2-63": Job("conv2", (16, 2048, 2048), axes=(1, 2), taps=(1, 63, 63)),
    "stft-1024": Job("stft", SAMPLES, window=1024, hop=256),
    "istft-1024": Job("istft", SAMPLES, window=1024, hop=256),
    "power-1024": Job("power", SAMPLES, window=1024, hop=256),
    "power-400": Job("power", SAMPLES, window=400, hop=160),
    "welch-1024": Job("welch", SAMPLES, window=1024, hop=512),
    "long-256k": batch("fft", 256, 1 << 18),
    "long-1m": batch("fft", 64, 1 << 20),
    "long-inverse": batch("ifft", 64, 1 << 20),
    "long-16m": batch("fft", 4, 1 << 24),
    "long-64m": batch("fft", 1, 1 << 26),
    "long-1e6": batch("fft", 64, 1_000_000),
    "long-prime": batch("fft", 64, 1_000_003),
    "pulsar-8m": batch("rfft", 16, 1 << 23),
    "audio-10s": batch("rfft", 256, 441_000),
    "audio-inverse": batch("irfft", 256, 220_501),
    "audio-odd": batch("rfft", 256, 480_001),
    "image-4096": batch("fft", 4, 4096, 4096),
    "real-4096-inverse": batch("irfft", 8, 4096, 2049),
    "plane-f64": replace(batch("rfft", 4, 4096, 4096), is_double=True),
    "single-2048": batch("fft", 1, 2048, 2048),
    "pme-96": batch("rfft", 1, 96, 96, 96),
    "cube-128": batch("fft", 32, 128, 128, 128),
    "dns-512-f64": replace(batch("rfft", 1, 512, 512, 512), is_double=True),
    "poisson-512": batch("poisson", 1, 512, 512, 512),
    "optics-2048": batch("circular", 16, 2048, 2048),
    "optics-256": batch("circular", 1024, 256, 256),
    "dedisperse-1m": batch("circular", 64, 1 << 20),
    "hyena-8k": Job("full", (8, 768, 8192), taps=(768, 8192)),
    "hyena-32k": Job("full", (2, 768, 32768), taps=(768, 32768)),
    "hyena-256k": Job("full", (1, 256, 1 << 18), taps=(256, 1 << 18)),
    "reverb": Job("full", SAMPLES, taps=(96000,)),
    "psf-2d": replace(batch("same", 16, 2048, 2048), taps=(511, 511)),
    "psf-3d": replace(batch("same", 1, 256, 512, 512), taps=(63, 63, 63)),
}
