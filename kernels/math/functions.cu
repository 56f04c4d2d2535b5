// Each math function and each of cuRAND's distributions, in a kernel named math_NAME. `matrix` also compiles this file
// to PTX, to see with no GPU which of them a toolkit changed.
#include <cmath>
#include <cstring>
#include <limits>

#include "math.cuh"

template <class Real>
struct Function {
  using Kernel = void (*)(const Real* x, const Real* y, Real* out);

  Function(const char* name, Kernel kernel) : name(name), kernel(kernel) { all().push_back(this); }

  static std::vector<const Function*>& all() {
    static std::vector<const Function*> functions;
    return functions;
  }

  const char* name;
  Kernel kernel;
};

#define SURVEY(Real, name, expression)                                                \
  extern "C" __global__ void math_##name(const Real* xs, const Real* ys, Real* out) { \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;                              \
    [[maybe_unused]] const Real x = xs[i], y = ys[i];                                 \
    out[i] = expression;                                                              \
  }                                                                                   \
  static const Function<Real> function_##name(#name, math_##name);

#define BOTH(name, ...) SURVEY(float, name##f, name##f(__VA_ARGS__)) SURVEY(double, name, name(__VA_ARGS__))
#define UNARY(name) BOTH(name, x)
#define BINARY(name) BOTH(name, x, y)

// clang-format off
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinpi) UNARY(cospi) UNARY(asin) UNARY(acos) UNARY(atan) BINARY(atan2)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) BINARY(pow)
UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt) UNARY(rcbrt) BINARY(hypot) BINARY(rhypot) BINARY(fmod) BINARY(remainder)
UNARY(erf) UNARY(erfc) UNARY(erfcx) UNARY(erfinv) UNARY(erfcinv) UNARY(normcdf) UNARY(normcdfinv)
UNARY(tgamma) UNARY(lgamma) UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1) UNARY(cyl_bessel_i0) UNARY(cyl_bessel_i1)
BOTH(jn, 3, x) BOTH(yn, 3, x) BOTH(norm3d, x, y, 1) BOTH(rnorm3d, x, y, 1) BOTH(norm4d, x, y, 1, 2) BOTH(rnorm4d, x, y, 1, 2)
SURVEY(float, __expf, __expf(x)) SURVEY(float, __logf, __logf(x)) SURVEY(float, __powf, __powf(x, y))
SURVEY(float, __sinf, __sinf(x)) SURVEY(float, __cosf, __cosf(x)) SURVEY(float, __tanf, __tanf(x))
// clang-format on

// The sum of a pair, since a change of either shows in it.
template <class Real, class Both>
__device__ Real sum_of_pair(Both both) {
  Real first, second;
  both(&first, &second);
  return first + second;
}

SURVEY(float, sincosf, sum_of_pair<float>([=](float* s, float* c) { sincosf(x, s, c); }))
SURVEY(double, sincos, sum_of_pair<double>([=](double* s, double* c) { sincos(x, s, c); }))
SURVEY(float, sincospif, sum_of_pair<float>([=](float* s, float* c) { sincospif(x, s, c); }))
SURVEY(double, sincospi, sum_of_pair<double>([=](double* s, double* c) { sincospi(x, s, c); }))

// A toolkit can be installed without cuRAND.
#if __has_include(<curand_kernel.h>)
#include <curand_kernel.h>

// One draw, from each of four generators in turn. Sobol's normal numbers come from the inverse distribution function,
// and the others' from the Box-Muller transform.
template <class Draw>
__device__ auto draw(int i, Draw from) {
  if (i % 4 == 0) {
    curandStatePhilox4_32_10_t philox;
    curand_init(1, i, 0, &philox);
    return from(&philox);
  }
  if (i % 4 == 1) {
    curandStateXORWOW_t xorwow;
    curand_init(i, 0, 0, &xorwow);
    return from(&xorwow);
  }
  if (i % 4 == 2) {
    curandStateMRG32k3a_t mrg;
    curand_init(i, 0, 0, &mrg);
    return from(&mrg);
  }
  curandDirectionVectors32_t first_dimension;
  for (int bit = 0; bit < 32; ++bit) first_dimension[bit] = 1u << (31 - bit);
  curandStateSobol32_t sobol;
  curand_init(first_dimension, i, &sobol);
  return from(&sobol);
}

#define DISTRIBUTION(Real, name, call) SURVEY(Real, name, draw(i, [=](auto* state) { return call; }))

DISTRIBUTION(float, curand_uniform, curand_uniform(state))
DISTRIBUTION(double, curand_uniform_double, curand_uniform_double(state))
DISTRIBUTION(float, curand_normal, curand_normal(state))
DISTRIBUTION(double, curand_normal_double, curand_normal_double(state))
DISTRIBUTION(float, curand_log_normal, curand_log_normal(state, 0.1f, 0.5f))
DISTRIBUTION(double, curand_log_normal_double, curand_log_normal_double(state, 0.1, 0.5))
DISTRIBUTION(double, curand_poisson, curand_poisson(state, 0.5 + i % 5000))
#endif

// Edge values, then in turn: the unit interval, its two ends, small numbers, many magnitudes, and any bits at all.
template <class Real>
static std::vector<Real> inputs(uint64_t seed) {
  using Limits = std::numeric_limits<Real>;
  std::vector<Real> values = {Limits::quiet_NaN()};
  for (const Real edge : {Real(0), Limits::denorm_min(), Limits::min(), Limits::epsilon(), Real(0.5),
                          1 - Limits::epsilon() / 2, Real(1), 1 + Limits::epsilon(), Real(2), Real(3), Limits::max(),
                          Limits::infinity()}) {
    values.insert(values.end(), {edge, -edge});
  }
  for (uint64_t i = seed * kInputs; values.size() < kInputs; ++i) {
    const double fraction = random_fraction(2 * i), signed_fraction = 2 * fraction - 1;
    const uint64_t bits = random_bits(2 * i + 1);
    const int exponent = static_cast<int>(bits % 32);
    Real any;
    std::memcpy(&any, &bits, sizeof any);
    const double choices[] = {fraction,
                              signed_fraction,
                              std::ldexp(fraction, -exponent),
                              1 - std::ldexp(fraction, -exponent / 2),
                              std::ldexp(signed_fraction, 2),
                              std::ldexp(signed_fraction, 5),
                              std::ldexp(signed_fraction, exponent),
                              any};
    values.push_back(static_cast<Real>(choices[(bits >> 32) % 8]));
  }
  return values;
}

template <class Real>
static void survey(const std::string& type) {
  const std::vector<Real> host_x = inputs<Real>(0), host_y = inputs<Real>(1);
  write_npy("input.x." + type, host_x);
  write_npy("input.y." + type, host_y);
  const matrix::DeviceArray<Real> x(host_x.data(), kInputs), y(host_y.data(), kInputs), out(kInputs);
  for (const Function<Real>* function : Function<Real>::all()) {
    function->kernel<<<kInputs / kBlockSize, kBlockSize>>>(x.data(), y.data(), out.data());
    write_npy(function->name, out);
  }
}

void survey_functions() {
  survey<float>("float");
  survey<double>("double");
}
