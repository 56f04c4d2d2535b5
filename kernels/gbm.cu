// Cholesky-correlated geometric Brownian motion: a million paths of an equally weighted basket of eight assets over
// 252 steps, giving each path's profit and loss.
//
//   plain  cuRAND's device API as its manual uses it
//   tuned  the same work: Philox4x32-10, eight normals and the whole factor at every step
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "matrix_bench.cuh"
#include "monte_carlo.cuh"

constexpr int kAssets = 8;
constexpr unsigned kBlockSize = 256;

// The first paths also store each asset's log return, so that the kernel that is timed is the one that is checked.
constexpr int kAuditedPaths = 1 << 17;

// Volatilities and correlations vary from asset to asset, so that a mixed-up index fails the check.
static double volatility(int asset) {
  return 0.15 + 0.02 * asset;
}

static double correlation(int a, int b) {
  return a == b ? 1.0 : 0.2 + 0.6 * std::pow(0.8, std::abs(a - b));
}

static double log_drift(int asset) {
  return kDrift - volatility(asset) * volatility(asset) / 2;
}

struct Model {
  float factor[kAssets][kAssets];  // The lower Cholesky factor of the correlation matrix.
  float step_volatility[kAssets];
  float year_drift[kAssets];
};

struct Outputs {
  float* pnl;          // [kPaths]
  float* log_returns;  // [kAssets][kAuditedPaths]
};

static Model make_model() {
  Model model = {};
  for (int row = 0; row < kAssets; ++row) {
    for (int column = 0; column <= row; ++column) {
      double rest = correlation(row, column);
      for (int k = 0; k < column; ++k) rest -= static_cast<double>(model.factor[row][k]) * model.factor[column][k];
      model.factor[row][column] =
          static_cast<float>(row == column ? std::sqrt(rest) : rest / model.factor[column][column]);
    }
    model.step_volatility[row] = static_cast<float>(volatility(row) / std::sqrt(kSteps));
    model.year_drift[row] = static_cast<float>(log_drift(row));
  }
  return model;
}

// Adds one step's correlated shocks to each asset's Brownian motion.
__device__ __forceinline__ void advance(float (&motion)[kAssets], const float (&normals)[kAssets], const Model& model) {
#pragma unroll
  for (int row = 0; row < kAssets; ++row) {
#pragma unroll
    for (int column = 0; column <= row; ++column) motion[row] += model.factor[row][column] * normals[column];
  }
}

// Values the basket at the end of a path. `motion` times `scale` is a sum of standard normals.
__device__ __forceinline__ void settle(int path, const float (&motion)[kAssets], float scale, const Model& model,
                                       Outputs outputs) {
  float growth = 0;
#pragma unroll
  for (int asset = 0; asset < kAssets; ++asset) {
    const float log_return = model.year_drift[asset] + model.step_volatility[asset] * scale * motion[asset];
    if (path < kAuditedPaths) outputs.log_returns[asset * kAuditedPaths + path] = log_return;
    growth += expf(log_return);
  }
  outputs.pnl[path] = kSpot * (growth / kAssets - 1);
}

__global__ void gbm_plain(Outputs outputs, unsigned long long seed, Model model) {
  const int path = blockIdx.x * blockDim.x + threadIdx.x;
  if (path >= kPaths) return;

  curandStatePhilox4_32_10_t generator;
  curand_init(seed, path, 0, &generator);
  float motion[kAssets] = {};
  for (int day = 0; day < kSteps; ++day) {
    float normals[kAssets];
#pragma unroll
    for (int asset = 0; asset < kAssets; ++asset) normals[asset] = curand_normal(&generator);
    advance(motion, normals, model);
  }
  settle(path, motion, 1.0f, model, outputs);
}

__global__ void gbm_tuned(Outputs outputs, unsigned seed, Model model) {
  const int path = blockIdx.x * blockDim.x + threadIdx.x;
  if (path >= kPaths) return;

  float motion[kAssets] = {};
#pragma unroll 4
  for (int day = 0; day < kSteps; ++day) {
    // Two streams at one draw, rather than two draws of one stream: they share the products that depend on the draw.
    const float4 low = unscaled_normal4(seed, 2 * path, day);
    const float4 high = unscaled_normal4(seed, 2 * path + 1, day);
    const float normals[kAssets] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    advance(motion, normals, model);
  }
  settle(path, motion, kNormalScale, model, outputs);
}

static std::vector<float> to_host(const matrix::DeviceArray<float>& array) {
  std::vector<float> values(array.size());
  array.copy_to(values.data());
  return values;
}

static double mean(const float* values, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];
  return sum / count;
}

static double mean_product(const float* a, const float* b, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum / count;
}

// Every asset must have its volatility, and every pair its correlation.
static void check_log_returns(const std::vector<float>& log_returns) {
  const double tolerance = kStandardErrors / std::sqrt(kAuditedPaths);
  double means[kAssets];
  double deviations[kAssets];
  char what[64];
  for (int a = 0; a < kAssets; ++a) {
    const float* returns = &log_returns[a * kAuditedPaths];
    means[a] = mean(returns, kAuditedPaths);
    deviations[a] = std::sqrt(mean_product(returns, returns, kAuditedPaths) - means[a] * means[a]);
    std::snprintf(what, sizeof what, "asset %d: volatility", a);
    matrix::expect_near(what, deviations[a], volatility(a), tolerance * volatility(a) / std::sqrt(2.0));

    for (int b = 0; b < a; ++b) {
      const double covariance =
          mean_product(returns, &log_returns[b * kAuditedPaths], kAuditedPaths) - means[a] * means[b];
      const double target = correlation(a, b);
      std::snprintf(what, sizeof what, "assets %d and %d: correlation", b, a);
      matrix::expect_near(what, covariance / (deviations[a] * deviations[b]), target,
                          tolerance * (1 - target * target));
    }
  }
}

// The P&L of all paths must have the analytic mean and variance of a sum of correlated lognormals.
static void check_pnl(const std::vector<float>& pnl) {
  const double forward = kSpot * std::exp(kDrift);
  double variance = 0;
  for (int a = 0; a < kAssets; ++a) {
    for (int b = 0; b < kAssets; ++b) variance += std::expm1(correlation(a, b) * volatility(a) * volatility(b));
  }
  variance *= forward * forward / (kAssets * kAssets);
  constexpr double kKurtosisBound = 4.5;  // That of the most volatile asset alone.

  const double tolerance = kStandardErrors / std::sqrt(kPaths);
  const double measured_mean = mean(pnl.data(), kPaths);
  const double measured_variance = mean_product(pnl.data(), pnl.data(), kPaths) - measured_mean * measured_mean;
  matrix::expect_near("mean P&L", measured_mean, forward - kSpot, tolerance * std::sqrt(variance));
  matrix::expect_near("variance of P&L", measured_variance, variance,
                      tolerance * variance * std::sqrt(kKurtosisBound - 1));

  std::vector<float> ranked = pnl;
  const auto worst_percent = ranked.begin() + kPaths / 100;
  std::nth_element(ranked.begin(), worst_percent, ranked.end());
  std::printf("value at risk %.9g\nmean P&L %.17g\n", -*worst_percent, measured_mean);
}

int main() {
  const Model model = make_model();
  matrix::DeviceArray<float> pnl(kPaths);
  matrix::DeviceArray<float> log_returns(kAssets * kAuditedPaths);
  const Outputs outputs = {pnl.data(), log_returns.data()};

  const unsigned blocks = divide_up(kPaths, kBlockSize);
  const auto plain = [&](cudaStream_t stream) { gbm_plain<<<blocks, kBlockSize, 0, stream>>>(outputs, kSeed, model); };
  const auto tuned = [&](cudaStream_t stream) { gbm_tuned<<<blocks, kBlockSize, 0, stream>>>(outputs, kSeed, model); };
  const auto check = [&] {
    check_log_returns(to_host(log_returns));
    check_pnl(to_host(pnl));
  };

  matrix::Benchmark("plain").items(kPaths, "paths").run(plain, check);
  pnl.poison();
  log_returns.poison();
  matrix::Benchmark("tuned").items(kPaths, "paths").run(tuned, check);
}
