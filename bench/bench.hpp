#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/weft.hpp"

namespace bench {

using weft::Index;

enum class Collective { none, barrier, all_reduce, all_gather, all_to_all };

struct Problem {
  Index m, n, k;
};

/// What the command line asks for.
struct Config {
  std::string name;
  Collective collective = Collective::none;
  bool has_product = false;
  std::vector<std::size_t> sizes;
  std::vector<Problem> problems;
  weft::Type type = weft::Type::fp32;
  bool heap = true;
  bool b_row_major = false;
  std::optional<weft::Axis> axis;
  bool peers = false;
  bool eager = false;
  bool json = false;
  int iterations = 0;  ///< Per sample; 0 chooses by the operation's length.
};

/// Nothing if the program should exit with `status`, having printed help or a complaint.
std::optional<Config> parse_command_line(int argc, char** argv, bool print, int& status);

/// Microseconds by contestant.
using Times = std::map<std::string, double>;

struct Result {
  std::size_t bytes = 0;
  std::optional<Problem> problem;
  std::string plan;
  double us = 0;
  std::int64_t wrong = 0;
  Times parts;  ///< Of a fused operation: the GEMMs and the collective alone, and unfused.
  Times peers;
};

/// Something to time; each call enqueues it once.
using Contestants = std::map<std::string, std::function<void()>>;

struct Rivals;

struct Context {
  const Config& config;
  weft::Communicator& comm;
  weft::Stream stream;
  const Rivals& rivals;

  /// The kind of buffer that the command line names.
  [[nodiscard]] weft::Buffer<std::byte> allocate(std::size_t bytes) const;
  void upload(const void* from, void* to, std::size_t bytes) const;
  [[nodiscard]] std::vector<std::byte> download(const void* from, std::size_t bytes) const;
  /// Enqueues Weft's plain collective on `count` elements a rank, or a pair of ranks.
  void run_collective(const void* send, void* recv, std::size_t count) const;
};

/// New for each case, and the same on all ranks.
std::uint64_t fresh_seed();
std::int64_t sum_over_ranks(std::int64_t value);

/// The median of five samples, taken in turns, each that of the slowest rank.
Times race(const Context& context, const Contestants& contestants);

Result run_plain_case(const Context& context, std::size_t bytes);
Result run_gemm_case(const Context& context, const Problem& problem);

void print_result(const Context& context, const Result& result, bool first);

}  // namespace bench
