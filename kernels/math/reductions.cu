// CUB's sums. Floating-point addition is not associative, so another order gives other bits.
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "math.cuh"

constexpr int kValues = 1 << 22;
constexpr int kSums = 256;
constexpr int kWarpSize = 32;

template <class Real>
__global__ void block_sums(const Real* values, Real* sums) {
  using Reduce = cub::BlockReduce<Real, kBlockSize>;
  __shared__ typename Reduce::TempStorage storage;
  const Real sum = Reduce(storage).Sum(values[blockIdx.x * kBlockSize + threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

template <class Real>
__global__ void warp_sums(const Real* values, Real* sums) {
  using Reduce = cub::WarpReduce<Real>;
  __shared__ typename Reduce::TempStorage storage;
  const Real sum = Reduce(storage).Sum(values[blockIdx.x * kWarpSize + threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// From 64 values up to all of them, so that each of CUB's strategies has its turn.
static int length(int sum) { return (sum + 1) * (sum + 1) * (kValues / kSums / kSums); }

template <class Real>
static void survey(const std::string& type) {
  std::vector<Real> host(kValues);
  for (int i = 0; i < kValues; ++i) host[i] = static_cast<Real>(random_fraction(i));
  const matrix::DeviceArray<Real> values(host.data(), kValues), running(kValues), sums(kSums);

  // Every value is a multiple of 2^-53 or is too small to matter, so this is exact to the last place of a double.
  std::vector<double> exact;
  __int128 total = 0;
  for (int i = 0; i < kValues; ++i) {
    total += static_cast<int64_t>(static_cast<double>(host[i]) * (1ull << 53));
    if (i + 1 == length(static_cast<int>(exact.size()))) exact.push_back(static_cast<double>(total) / (1ull << 53));
  }
  write_npy("input.sums." + type, exact);

  block_sums<<<kSums, kBlockSize>>>(values.data(), sums.data());
  write_npy("cub.BlockReduce.Sum." + type, sums);
  warp_sums<<<kSums, kWarpSize>>>(values.data(), sums.data());
  write_npy("cub.WarpReduce.Sum." + type, sums);

  size_t reduce_bytes = 0, scan_bytes = 0;
  MATRIX_CHECK(cub::DeviceReduce::Sum(nullptr, reduce_bytes, values.data(), sums.data(), kValues));
  MATRIX_CHECK(cub::DeviceScan::InclusiveSum(nullptr, scan_bytes, values.data(), running.data(), kValues));
  size_t bytes = reduce_bytes + scan_bytes;
  const matrix::DeviceArray<char> scratch(bytes);
  for (int sum = 0; sum < kSums; ++sum) {
    MATRIX_CHECK(cub::DeviceReduce::Sum(scratch.data(), bytes, values.data(), sums.data() + sum, length(sum)));
  }
  write_npy("cub.DeviceReduce.Sum." + type, sums);

  // Which tiles a block finds finished when it looks back depends on timing, so these vary from run to run.
  MATRIX_CHECK(cub::DeviceScan::InclusiveSum(scratch.data(), bytes, values.data(), running.data(), kValues));
  running.copy_to(host.data());
  std::vector<Real> samples;
  for (int sum = 0; sum < kSums; ++sum) samples.push_back(host[length(sum) - 1]);
  write_npy("cub.DeviceScan.InclusiveSum." + type, samples);
}

void survey_reductions() {
  survey<float>("float");
  survey<double>("double");
}
