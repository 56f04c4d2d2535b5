// Sort and quantile: the 99% value at risk and expected shortfall of a million profit-and-loss values, with CUB.
//
//   sort    the radix sort alone
//   var-es  the sort, then both figures from the worst 1%
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <vector>

#include "matrix_bench.cuh"

constexpr int kScenarios = 1000000;
constexpr int kTail = kScenarios / 100;
constexpr int kTailThreads = 1024;

// Both are losses, so they are positive when money is lost.
struct Risk {
  double value_at_risk;       // The smallest loss in the tail.
  double expected_shortfall;  // The mean loss in the tail.
};

// One block.
__global__ void __launch_bounds__(kTailThreads) measure_tail(const float* sorted_pnl, Risk* risk) {
  using BlockReduce = cub::BlockReduce<double, kTailThreads>;
  __shared__ BlockReduce::TempStorage storage;

  double sum = 0;
  for (int i = threadIdx.x; i < kTail; i += kTailThreads) sum += sorted_pnl[i];
  sum = BlockReduce(storage).Sum(sum);
  if (threadIdx.x == 0) *risk = {-sorted_pnl[kTail - 1], -sum / kTail};
}

// The output function of SplitMix64.
static std::uint64_t scramble(std::uint64_t x) {
  x = (x + 1) * 0x9e3779b97f4a7c15u;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
  return x ^ (x >> 31);
}

// A year's P&L on a position of 100, close to lognormal. It is made on the host so that every toolkit sorts the same.
static std::vector<float> make_pnl() {
  std::vector<float> pnl(kScenarios);
  for (int i = 0; i < kScenarios; ++i) {
    const std::uint64_t bits = scramble(i);
    double sum_of_uniforms = 0;
    for (int shift = 0; shift < 64; shift += 16) sum_of_uniforms += static_cast<std::uint16_t>(bits >> shift) / 65536.0;
    const double near_normal = (sum_of_uniforms - 2) * std::sqrt(3.0);
    const double offset = 0.01 * (i % 1009) / 1009;  // Separates scenarios whose uniforms have the same sum.
    pnl[i] = static_cast<float>(100 * std::exp(0.04 + 0.15 * near_normal) - 100 + offset);
  }
  return pnl;
}

// The same for any order of the same values.
static std::uint64_t fingerprint(const std::vector<float>& values) {
  std::uint64_t sum = 0;
  for (const float value : values) {
    std::uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    sum += scramble(bits);
  }
  return sum;
}

static void check_sorted(const matrix::DeviceArray<float>& device_sorted, const std::vector<float>& pnl) {
  std::vector<float> sorted(kScenarios);
  device_sorted.copy_to(sorted.data());
  matrix::expect(std::is_sorted(sorted.begin(), sorted.end()), "the output is not in ascending order");
  matrix::expect(fingerprint(sorted) == fingerprint(pnl), "the output does not hold the values of the input");
}

static void check_risk(const Risk& risk, std::vector<float> pnl) {
  std::nth_element(pnl.begin(), pnl.begin() + (kTail - 1), pnl.end());
  double sum = 0;
  for (int i = 0; i < kTail; ++i) sum += pnl[i];
  matrix::expect_near("value at risk", risk.value_at_risk, -pnl[kTail - 1], 0);
  matrix::expect_near("expected shortfall", risk.expected_shortfall, -sum / kTail, 1e-9);
  std::printf("value at risk %.9g\nexpected shortfall %.17g\n", risk.value_at_risk, risk.expected_shortfall);
}

int main() {
  const std::vector<float> host_pnl = make_pnl();
  matrix::DeviceArray<float> pnl(host_pnl.data(), kScenarios);
  matrix::DeviceArray<float> sorted(kScenarios);
  matrix::DeviceArray<Risk> risk(1);

  size_t scratch_bytes = 0;
  MATRIX_CHECK(cub::DeviceRadixSort::SortKeys(nullptr, scratch_bytes, pnl.data(), sorted.data(), kScenarios));
  matrix::DeviceArray<char> scratch(scratch_bytes);

  const auto sort = [&](cudaStream_t stream) {
    constexpr int kKeyBits = 8 * sizeof(float);
    MATRIX_CHECK(cub::DeviceRadixSort::SortKeys(scratch.data(), scratch_bytes, pnl.data(), sorted.data(), kScenarios, 0,
                                                kKeyBits, stream));
  };
  const auto sort_and_measure = [&](cudaStream_t stream) {
    sort(stream);
    measure_tail<<<1, kTailThreads, 0, stream>>>(sorted.data(), risk.data());
  };

  matrix::Benchmark("sort").items(kScenarios, "values").run(sort, [&] { check_sorted(sorted, host_pnl); });
  sorted.poison();
  matrix::Benchmark("var-es").items(kScenarios, "values").run(sort_and_measure, [&] {
    check_risk(risk.at(0), host_pnl);
  });
}
