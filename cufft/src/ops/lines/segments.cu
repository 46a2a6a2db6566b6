// The kernels of segments.rs, which describes them and defines the constants of their `Variant`.

// A line along the last axis of a segment: its signal, and each axis's segment and point.
struct Line {
  long long signal, segment[3], point[2];
};

DEVICE long long take_digit(long long& number, long long base) {
  if (base == 1) return 0;
  const long long whole = number;
  number /= base;
  return whole - number * base;
}

DEVICE Line find_line(const Segments& p, Run run, long long number) {
  Line line = {};
  for (int axis = 1; axis >= 3 - RANK; axis--) line.point[axis] = take_digit(number, p.cuts[axis].block);
  number += run.first;
  for (int axis = 2; axis >= 3 - RANK; axis--) line.segment[axis] = take_digit(number, p.cuts[axis].segments);
  line.signal = number;
  return line;
}

DEVICE long long wrapped(const Cut& cut, long long index) { return WRAPS ? source_index(cut, index) : index; }

PRIMITIVE(cut_segments, Segments, signals, history, lines) {
  const Cut& last = p.cuts[2];
  for_each_line(share, run.count * p.cuts[0].block * p.cuts[1].block, last.block * PARTS, [&](long long number) {
    const Line line = find_line(p, run, number);
    long long offset = locate<REPEATS>(p, line.signal).input;
    bool exists = true;
    for (int axis = 3 - RANK; axis < 2; axis++) {
      const Cut& cut = p.cuts[axis];
      const long long at = wrapped(cut, line.segment[axis] * cut.step + cut.start + line.point[axis]);
      exists = exists && at >= 0 && at < cut.len, offset += at * cut.input_stride;
    }
    const long long start = line.segment[2] * last.step + last.start, kept = p.history;
    const unsigned long long len = exists ? last.len : 0;
    const Real *samples = signals + offset * PARTS, *past = history + (line.signal + 1) * kept * PARTS;
    Real* values = lines + number * last.block * PARTS * (WIDENS ? 2 : 1);
    auto load = [=](long long column) {
      const long long at = wrapped(last, start + sample_of(column));
      const bool is_past = STREAMS && (at < 0) & (at >= -kept);
      const Real* address = is_past ? past + at * PARTS : samples + at * (IS_STRIDED ? last.input_stride : 1) * PARTS;
      return read_if(is_past | ((unsigned long long)at < len), address + part_of(column));
    };
    return steps(load, [=](long long column, Real value) {
      if (WIDENS) values[2 * column] = value, values[2 * column + 1] = 0;
      else values[column] = value;
    });
  });
}

struct Multiplying {
  Segments plan;
  long long bins, conjugates;
};

// They are multiplied in the store, so that no load waits for another.
struct Factors {
  Two bin, gain;
};

PRIMITIVE(multiply_by_filter, Multiplying, filters, unused, spectra) {
  for_each_line(share, run.count, p.bins, [&](long long number) {
    const long long per_signal = p.plan.cuts[0].segments * p.plan.cuts[1].segments * p.plan.cuts[2].segments;
    const Real* gains = filters + (SHARES_FILTER ? 0 : 2 * locate<REPEATS>(p.plan, (run.first + number) / per_signal).filter * p.bins);
    Real* bins = spectra + 2 * number * p.bins;
    const Real sign = p.conjugates ? -1 : 1;
    auto load = [=](long long i) { return Factors{{bins[2 * i], bins[2 * i + 1]}, {gains[2 * i], gains[2 * i + 1]}}; };
    return steps(load, [=](long long i, Factors factors) {
      const auto [re, im] = factors.bin;
      const Real gain_re = factors.gain.first, gain_im = sign * factors.gain.second;
      bins[2 * i] = re * gain_re - im * gain_im, bins[2 * i + 1] = re * gain_im + im * gain_re;
    });
  });
}

PRIMITIVE(keep_results, Segments, lines, unused, results) {
  const Cut& last = p.cuts[2];
  for_each_line(share, run.count * p.cuts[0].block * p.cuts[1].block, last.step * PARTS, [&](long long number) {
    const Line line = find_line(p, run, number);
    const long long start = line.segment[2] * last.step, stride = IS_STRIDED ? last.output_stride : 1;
    long long offset = locate<REPEATS>(p, line.signal).output + start * stride, kept = last.out - start;
    for (int axis = 3 - RANK; axis < 2; axis++) {
      const Cut& cut = p.cuts[axis];
      const long long at = line.segment[axis] * cut.step + line.point[axis];
      if (line.point[axis] >= cut.step || at >= cut.out) kept = 0;
      offset += at * cut.output_stride;
    }
    const Real* values = lines + number * last.block * PARTS;
    Real* samples = results + offset * PARTS;
    auto store = [=](long long column, Real value) { samples[sample_of(column) * stride * PARTS + part_of(column)] = value; };
    return steps([=](long long column) { return values[column]; }, store, kept * PARTS);
  });
}
