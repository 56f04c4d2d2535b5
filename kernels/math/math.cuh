// What the files of the math survey share. Each survey writes its results to out/NAME.npy.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "../matrix_bench.cuh"

constexpr int kInputs = 1 << 14;
constexpr int kBlockSize = 256;

void survey_functions();
void survey_reductions();

// SplitMix64. Inputs are made from its bits by exact operations, so that no host library has a say in them.
inline uint64_t random_bits(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// From 0 up to 1.
inline double random_fraction(uint64_t index) { return static_cast<double>(random_bits(index) >> 11) / (1ull << 53); }

template <class Real>
void write_npy(const std::string& name, const std::vector<Real>& values) {
  constexpr size_t kHeaderBytes = 118;  // With the ten bytes before it, a multiple of 64.
  std::string header = "{'descr': '<f" + std::to_string(sizeof(Real)) + "', 'fortran_order': False, 'shape': (" +
                       std::to_string(values.size()) + ",), }";
  header.resize(kHeaderBytes - 1, ' ');
  header = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(kHeaderBytes) + '\0' + header + '\n';

  const std::string path = "out/" + name + ".npy";
  std::FILE* file = std::fopen(path.c_str(), "wb");
  const bool written = file != nullptr && std::fwrite(header.data(), header.size(), 1, file) == 1 &&
                       std::fwrite(values.data(), sizeof(Real), values.size(), file) == values.size();
  matrix::expect(written && std::fclose(file) == 0, "cannot write %s", path.c_str());
}

template <class Real>
void write_npy(const std::string& name, const matrix::DeviceArray<Real>& values) {
  MATRIX_CHECK(cudaGetLastError());
  std::vector<Real> host(values.size());
  values.copy_to(host.data());
  write_npy(name, host);
}
