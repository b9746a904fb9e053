#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/traffic.hpp"
#include "weft/weft.hpp"

namespace bench {

using weft::Index;

struct Problem {
  Index m, n, k;
};

/// What the command line asks for one operation on one kind of buffer.
struct Config {
  std::string name;
  Collective collective = Collective::none;
  bool has_product = false;
  bool supplied = false;  ///< The collective comes before the product.
  bool gathered = false;
  bool cold = false;
  bool epilogue = false;
  bool all_tiles = false;
  weft::GemmTuning tuning;
  std::vector<std::size_t> sizes;
  std::vector<Problem> problems;
  weft::Type type = weft::Type::fp32;
  weft::Op op = weft::Op::sum;
  int root = 0;
  int aggregate = 1;  ///< Operations in a group.
  Index columns = 0;  ///< Of a strided form; 0 for the contiguous one.
  bool device_counts = false;
  bool heap = true;
  bool b_row_major = false;
  std::optional<weft::Axis> axis;
  bool peers = false;
  bool eager = false;
  bool json = false;
  int iterations = 0;  ///< Per sample; 0 chooses by the operation's length.

  [[nodiscard]] bool has(unsigned traits) const { return kind_of(collective).has(traits); }
};

/// Nothing if the program should exit with `status`, having printed help or a complaint.
std::vector<Config> parse_command_line(int argc, char** argv, bool print, int& status);

/// Microseconds by contestant.
using Times = std::map<std::string, double>;

struct Context;

struct Result {
  std::size_t bytes = 0;
  std::size_t count = 0;
  std::optional<Problem> problem;
  std::string plan;
  double us = 0;
  std::int64_t wrong = 0;
  Times parts;  ///< What else was timed, such as a fused operation's GEMM alone, or a copy.
  Times peers;
  std::map<std::string, std::int64_t> device_bytes;  ///< What a communicator takes a rank.

  /// Sorts the contestants into `us`, `parts` and `peers`.
  void record(const Context& context, const Times& times);
};

/// Something to time; each call enqueues it once.
using Work = std::function<void()>;
using Contestants = std::map<std::string, Work>;
/// A plain operation that lacks only its buffers.
using Operation = std::function<void(const void* send, void* recv)>;

struct Rivals;

struct Context {
  const Config& config;
  weft::Communicator& comm;
  weft::Stream stream;
  const Rivals& rivals;
  std::span<std::byte> window;  ///< Host memory that the device writes quickly.

  /// The kind of buffer that the command line names.
  [[nodiscard]] weft::Buffer<std::byte> allocate(std::size_t bytes) const;
  void upload(const void* from, void* to, std::size_t bytes) const;
  [[nodiscard]] std::vector<std::byte> download(const void* from, std::size_t bytes) const;
};

std::shared_ptr<void> share(weft::Buffer<std::byte> buffer);
std::shared_ptr<void> local_memory(weft::Communicator& comm, std::size_t bytes);

int hosts_of(const weft::Communicator& comm);
/// Whether all ranks map each other's device memory.
bool is_direct(const weft::Communicator& comm);

/// New for each case, and the same on all ranks.
std::uint64_t fresh_seed();
std::int64_t sum_over_ranks(std::int64_t value);
double max_over_ranks(double value);

/// The median of five samples, taken in turns, each that of the slowest rank.
Times race(const Context& context, const Contestants& contestants);
/// The slowest rank's microseconds, by the host's clock.
double time_once(const Work& work);

/// Enough for the input, or the output, of any of its contiguous cases.
std::size_t contiguous_buffer_bytes(const Config& config);
void run_plain_cases(const Context& context, const std::function<void(const Result&)>& report);
void run_tile_cases(const Context& context, const std::function<void(const Result&)>& report);
/// `first_us` is what the process's first communicator took.
Result run_connect_case(const Context& context, double first_us);
Result run_gemm_case(const Context& context, const Problem& problem);

void print_result(const Context& context, const Result& result, bool first);

}  // namespace bench
