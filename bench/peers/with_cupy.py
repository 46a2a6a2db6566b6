"""The jobs in CuPy."""

import cupy
import torch
from cupyx.scipy import fft, signal
from jobs import Job, Run


def prepare(job: Job, tensor: torch.Tensor) -> Run | None:
    cupy.fft.config.get_plan_cache().clear()
    cupy.get_default_memory_pool().free_all_blocks()
    x, taps = cupy.from_dlpack(tensor), cupy.from_dlpack(job.random_filter(tensor))
    frames = {"window": "hann", "nperseg": job.window, "noverlap": job.window - job.hop}
    match job.operation:
        case "fft" | "rfft" | "irfft" if len(job.axes) > 1:
            transform = getattr(fft, f"{job.operation}n")
            return lambda: transform(x, axes=job.axes)
        case "fft" | "ifft" | "rfft" | "irfft" | "dct":
            transform = getattr(fft, job.operation)
            return lambda: transform(x, axis=job.axes[0])
        case "circular" if len(job.axes) > 1:
            return lambda: fft.ifftn(
                fft.fftn(x, axes=job.axes) * taps,
                axes=job.axes,
                norm="forward",
                overwrite_x=True,
            )
        case "circular":
            return lambda: fft.ifft(fft.fft(x) * taps, norm="forward", overwrite_x=True)
        case "poisson" | "full" | "same":
            return real_filter(job, x)
        case "fir":
            return lambda: signal.oaconvolve(x, taps)
        case "conv2":
            return lambda: signal.fftconvolve(x, taps, "same", axes=job.axes)
        case "stft":
            return lambda: signal.stft(x, **frames)
        case "power":
            return lambda: signal.spectrogram(x, detrend=False, **frames)
        case "welch":
            return lambda: signal.welch(x, detrend=False, **frames)
    return None


def real_filter(job: Job, x: cupy.ndarray) -> Run:
    """The result is a view of the padded array."""
    spectrum = cupy.from_dlpack(job.random_spectrum())
    lengths, kept = tuple(job.padded()), (..., *job.kept())

    def run() -> cupy.ndarray:
        product = fft.rfftn(x, lengths, job.axes)
        product *= spectrum
        return fft.irfftn(product, lengths, job.axes, norm="forward", overwrite_x=True)[
            kept
        ]

    return run
