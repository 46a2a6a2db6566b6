"""Writes the fixtures of tests/conformance/expr: what NumPy and SciPy give.

Run it from anywhere, with both installed. Numbers are pairs of strings, since JSON has no NaN. The
inputs are not stored: `samples` and `SPECIAL` are also in fixtures.rs.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from array_fixtures import samples
from scipy import fft, signal

SPECIAL = [0.0, 0.5, -2.0, np.inf, -np.inf, np.nan]


def functions() -> Iterator[tuple[str, np.ndarray]]:
    x = np.array(SPECIAL)
    z = np.array([complex(re, im) for re in SPECIAL for im in SPECIAL])
    for name in ["exp", "log", "log10", "sqrt", "sin", "cos", "abs", "angle"]:
        yield f"real {name}", getattr(np, name)(x)
        yield f"complex {name}", getattr(np, name)(z)
    for name in ["minimum", "maximum", "power", "divide", "less", "greater_equal"]:
        yield name, getattr(np, name)(x[:, None], x)
    yield "not_equal", x[:, None] != x
    yield "clip", np.clip(x, -1, 1)
    yield "complex power", z[np.isfinite(z)][:, None] ** np.array([0, 1.5, -0.5])


def transforms() -> Iterator[tuple[str, np.ndarray]]:
    x, z = samples([3, 6], False), samples([3, 6], True)
    yield "hfft", fft.hfft(z)
    yield "hfft ortho", fft.hfft(z, 7, axis=0, norm="ortho")
    yield "hfftn", fft.hfftn(z, s=[4, 9], norm="forward")
    yield "ihfft", fft.ihfft(x)
    yield "ihfftn", fft.ihfftn(x, s=[2, 7], norm="ortho")
    yield "centred", fft.fftshift(fft.fftn(fft.ifftshift(z)))
    resized = np.pad(z[:, 1:6], [(2, 1), (0, 0)])
    yield "centred resized", fft.fftshift(fft.ifftn(fft.ifftshift(resized)))
    yield "hilbert", signal.hilbert(x)
    yield "hilbert odd", signal.hilbert(x, 5, axis=0)
    yield "czt", signal.czt(z)
    yield "czt spiral", signal.czt(z, 9, 0.99 * np.exp(-0.3j), 1.02 * np.exp(0.4j))
    yield "czt of reals", signal.czt(x, 2, axis=0)
    yield "zoom", signal.zoom_fft(x, [10, 30], 8, fs=100)
    yield "zoom inclusive", signal.zoom_fft(z, [-0.5, 0.25], 4, endpoint=True)


def line(name: str, values: np.ndarray) -> str:
    parts = [[str(z.real), str(z.imag)] for z in values.astype(complex).ravel()]
    return json.dumps([name, parts], separators=(",", ":")) + "\n"


if __name__ == "__main__":
    path = Path(__file__).parent.parent / "tests/conformance/expr/fixtures.jsonl"
    with np.errstate(all="ignore"):
        path.write_text("".join(line(*case) for case in [*functions(), *transforms()]))
