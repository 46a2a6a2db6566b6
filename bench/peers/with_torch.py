"""The jobs in PyTorch."""

import torch
from jobs import Job, Run


def prepare(job: Job, x: torch.Tensor) -> Run | None:
    torch.cuda.empty_cache()
    match job.operation:
        case "fft" | "ifft" | "rfft" | "irfft":
            transform = getattr(torch.fft, f"{job.operation}n")
            return lambda: transform(x, dim=job.axes)
        case "circular":
            spectrum = job.random_filter(x)
            return lambda: torch.fft.ifftn(
                torch.fft.fftn(x, dim=job.axes).mul_(spectrum),
                dim=job.axes,
                norm="forward",
            )
        case "poisson" | "full" | "same":
            return real_filter(job, x)
        case "stft" | "istft" | "power":
            return short_time(job, x)
    return None


def real_filter(job: Job, x: torch.Tensor) -> Run:
    """The result is a view of the padded array."""
    spectrum, lengths, kept = job.random_spectrum(), job.padded(), (..., *job.kept())

    def run() -> torch.Tensor:
        product = torch.fft.rfftn(x, lengths, job.axes).mul_(spectrum)
        return torch.fft.irfftn(product, lengths, job.axes, norm="forward")[kept]

    return run


def short_time(job: Job, x: torch.Tensor) -> Run:
    window = torch.hann_window(job.window, device="cuda")

    def stft() -> torch.Tensor:
        return torch.stft(x, job.window, job.hop, window=window, return_complex=True)

    if job.operation == "istft":
        frames = stft()
        return lambda: torch.istft(frames, job.window, job.hop, window=window)
    return stft if job.operation == "stft" else lambda: stft().abs().square_()
