#include "weft/connect.hpp"

#include <unistd.h>

#include <atomic>
#include <future>
#include <type_traits>

#include "src/agreement.hpp"
#include "src/log.hpp"
#include "src/placement.hpp"
#include "src/settings.hpp"
#include "transport/assembly.hpp"
#include "transport/guest.hpp"
#include "transport/usher.hpp"

namespace weft {

static_assert(sizeof(UniqueId) == 128 && std::is_trivially_copyable_v<UniqueId>);

namespace {

struct Introduction {
  Backend backend;
  Seat seat;
};

void require_rank_within_size(int rank, int size) {
  if (size < 1 || size > max_job_ranks || rank < 0 || rank >= size) {
    fail(ErrorCode::invalid_argument, "connect: rank is ", rank, " and size is ", size,
         "; expected 0 <= rank < size <= ", max_job_ranks);
  }
}

/// Comes first, and has the same size in every version, so that any two understand each other.
void require_same_version(const AllGather& all_gather, int size) {
  using Version = Text<32>;
  const Version own(WEFT_VERSION);
  std::vector<Version> all(size);
  all_gather(&own, all.data(), sizeof(own));
  for (int rank = 1; rank < size; ++rank) {
    if (all[rank].str() == all[0].str()) continue;
    fail(ErrorCode::invalid_argument, "rank 0 runs Weft ", all[0].str(), " and rank ", rank,
         " Weft ", all[rank].str(), "; install the same version everywhere");
  }
}

Introduction introduce(const std::vector<DeviceInfo>& visible, const Options& options) {
  const Backend backend = visible[0].backend;
  if (backend == Backend::cpu) return {backend, describe_seat(visible, 0)};
  if (options.device && (*options.device < 0 || *options.device >= std::ssize(visible))) {
    fail(ErrorCode::invalid_argument, "device (WEFT_DEVICE) is ", *options.device, ", but ",
         visible.size(), " GPUs are visible");
  }
  return {backend, describe_seat(visible, options.device.value_or(gpu_in_use()))};
}

Assignment place(const std::vector<Introduction>& introductions, int rank) {
  std::vector<Seat> seats;
  for (const Introduction& introduction : introductions) {
    if (introduction.backend != introductions[0].backend) {
      fail(ErrorCode::invalid_argument, "rank 0 has the ", to_string(introductions[0].backend),
           " back end and rank ", seats.size(), " the ", to_string(introduction.backend),
           " one; set WEFT_BACKEND alike");
    }
    seats.push_back(introduction.seat);
  }
  return assign_device(seats, rank);
}

void warn_once_of_misspellings() {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  for (const std::string& message : misspelt_settings(environ)) write_log(LogLevel::warn, message);
}

/// A rank with a wrong setting must still meet the others, to tell them.
Options meeting_settings(const Options& options) {
  try {
    return read_settings(options).options;
  } catch (const Error&) {
    return {.interfaces =
                options.interfaces ? options.interfaces : process_environment("WEFT_INTERFACES")};
  }
}

}  // namespace

Communicator connect(const AllGather& all_gather, int rank, int size, const Options& options) {
  require_rank_within_size(rank, size);
  Stopwatch stopwatch;
  require_same_version(all_gather, size);
  Options settings;
  std::vector<DeviceInfo> visible;
  const auto introductions = on_every_rank(all_gather, size, [&] {
    const Settings read = read_settings(options);
    set_log_level(read.log_level);
    if (rank == 0) warn_once_of_misspellings();
    settings = read.options;
    visible = devices(settings);
    stopwatch.lap("runtime");
    return introduce(visible, settings);
  });
  stopwatch.lap("meeting");
  const Assignment assignment = place(introductions, rank);
  return assemble(all_gather, rank, size, visible.at(assignment.device),
                  {settings, assignment.sharers}, std::move(stopwatch));
}

std::chrono::milliseconds detail::timeout_to_meet(const Options& options) {
  return timeout_of(meeting_settings(options));
}

UniqueId unique_id(const Options& options) {
  const Options settings = meeting_settings(options);
  return encode(start_usher(timeout_of(settings), settings.interfaces.value_or("")));
}

Communicator connect(const UniqueId& id, int rank, int size, const Options& options) {
  require_rank_within_size(rank, size);
  Guest guest(decode(id), rank, size, detail::timeout_to_meet(options));
  return connect(std::bind_front(&Guest::all_gather, &guest), rank, size, options);
}

std::vector<Communicator> connect_all(int ranks, const Options& options) {
  if (ranks < 1 || ranks > max_job_ranks) {
    fail(ErrorCode::invalid_argument, "connect_all: ranks is ", ranks, "; expected 1 to ",
         max_job_ranks);
  }
  const UniqueId id = unique_id({.timeout = options.timeout, .interfaces = "lo"});
  std::vector<std::future<Communicator>> joining;
  joining.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    // Rank 0 joins on this thread, and so keeps the GPU that the program has chosen for it.
    joining.push_back(std::async(rank == 0 ? std::launch::deferred : std::launch::async,
                                 [&, rank] { return connect(id, rank, ranks, options); }));
  }
  std::vector<Communicator> all;
  all.reserve(ranks);
  for (auto& rank : joining) all.push_back(rank.get());
  return all;
}

}  // namespace weft
