// What every signal kernel shares. `Stored` is the signal's type in memory, and `Sample` the type that
// it is computed in, `Real` or `Complex`.

constexpr bool IS_REAL = sizeof(Sample) == sizeof(Real);

// The product of the real parts, and that of the imaginary parts.
DEVICE Complex by_parts(Complex a, Complex b) { return {a.re * b.re, a.im * b.im}; }

DEVICE Sample read_sample(const Stored* address) { return Cast<Sample>::from(read_only(address)); }

// Two neighbouring reals, from an aligned address.
template <class T> DEVICE Complex read_pair(const T* values, Point pair) {
  return Cast<Complex>::from(read_only(pair.in(reinterpret_cast<const ComplexOf<T>*>(values))));
}

template <class Index> DEVICE int clamped(Index value, int most) { return int(min(max(value, Index(0)), Index(most))); }

// As `afresh` for an address, so that nothing that follows from the index is worked out ahead of a loop.
DEVICE unsigned afresh(unsigned index) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(index));
#endif
  return index;
}

DEVICE Complex read_if(bool does, const Complex* address) {
  const Pair value = read_if(does, reinterpret_cast<const Pair*>(address));
  return {value.x, value.y};
}
DEVICE void write_if(bool does, Complex* address, Complex value) {
  write_if(does, reinterpret_cast<Pair*>(address), Pair{value.re, value.im});
}

template <class T> DEVICE Sample read_sample_if(bool does, const T* address) { return Cast<Sample>::from(does ? read_only(address) : T{}); }
DEVICE Sample read_sample_if(bool does, const Sample* address) { return read_if(does, address); }
