#include "bench/soak.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <list>
#include <thread>

#include "bench/gpu.hpp"
#include "bench/rivals.hpp"

namespace bench {

namespace {

constexpr int longest_burst = 8;
constexpr std::size_t small_bytes = 2 << 10;
constexpr std::size_t medium_bytes = 64 << 10;
/// For a product's matrices, and for shifts.
constexpr std::size_t spare_bytes = 512 << 10;

/// Only the first operation of a burst may be large.
std::size_t ground_bytes(std::size_t largest) {
  return 2 * largest + longest_burst * (2 * medium_bytes + spare_bytes);
}

void dawdle(Dice& own) {
  // The longer delay is seen by the watchdog.
  if (own.one_in(100)) {
    const Index most = own.one_in(30) ? 3000 : 100;
    std::this_thread::sleep_for(std::chrono::microseconds(own.between(1, most)));
  }
}

}  // namespace

Soak::Soak(weft::Communicator& comm, std::uint64_t seed, std::size_t largest)
    : seed_(seed),
      largest_(largest),
      streams_{comm.create_stream(), comm.create_stream()},
      window_(1 << 20),
      pinned_(pin(comm, window_)),
      whole_(make_ground(comm)) {}

std::int64_t Soak::run(std::int64_t operations) {
  std::int64_t wrong = 0;
  while (operations > 0) {
    // Parts differ in size, and so in how many choices they make; each burst begins afresh.
    Dice shared(hash(seed_, ++bursts_));
    rearrange(shared);
    const auto count = static_cast<int>(std::min(operations, shared.between(1, longest_burst)));
    const bool in_parts = shared.one_in(4);
    wrong += run_burst(in_parts && part_ ? *part_ : whole_, count, shared);
    operations -= count;
  }
  return wrong;
}

Soak::Ground Soak::make_ground(weft::Communicator& comm) const {
  const std::size_t bytes = ground_bytes(largest_);
  Ground ground{&comm, comm.allocate<std::byte>(bytes), comm.allocate_local<std::byte>(bytes),
                comm.allocate_local<std::byte>(bytes)};
  ground.registration = comm.register_memory(ground.registered.data(), bytes);
  return ground;
}

void Soak::rearrange(Dice& shared) {
  weft::Communicator& comm = *whole_.comm;
  if (shared.one_in(500)) {
    whole_.heap = comm.allocate<std::byte>(ground_bytes(largest_) + shared.between(0, 1 << 20));
  }
  if (bursts_ != 3 && !shared.one_in(5000)) return;
  Dice own(hash(seed_, bursts_, comm.rank()));
  const auto colour = static_cast<int>(own.between(0, 2) / 2);
  part_.reset();
  child_ = comm.split(colour, static_cast<int>(own.between(0, 99)));
  if (child_) part_ = make_ground(*child_);
}

std::int64_t Soak::run_burst(Ground& ground, int operations, Dice& shared) {
  weft::Communicator& comm = *ground.comm;
  Dice own(hash(seed_, bursts_, comm.rank(), 1));
  std::size_t used = 0;
  const Place place = [&](std::size_t bytes, Index element_bytes) {
    const Index usual = shared.between(0, 2);
    const std::array kinds{&ground.heap, &ground.ordinary, &ground.registered};
    const weft::Buffer<std::byte>& buffer = *kinds.at(own.one_in(8) ? own.between(0, 2) : usual);
    const std::size_t start = weft::round_up<std::size_t>(used, 256) +
                              (own.one_in(8) ? own.between(1, 15) * element_bytes : 0);
    used = start + bytes;
    if (used > buffer.size()) throw std::logic_error("a burst of the soak has run out of room");
    return buffer.data() + start;
  };

  const bool grouped = shared.one_in(5);
  const Rivals none;
  std::list<Config> configs;
  std::list<Context> contexts;
  std::vector<Trial> trials;
  for (int i = 0; i < operations; ++i) {
    const Config& config = configs.emplace_back(random_config(shared, comm.size(), !grouped));
    const weft::Stream stream = streams_.at(own.between(0, 1));
    const Context& context = contexts.emplace_back(Context{config, comm, stream, none, window_});
    std::size_t most = shared.one_in(20) ? medium_bytes : small_bytes;
    if (i == 0 && shared.one_in(100)) most = largest_;
    trials.push_back(prepare_trial(context, std::min(most, largest_), shared, place));
  }

  const auto launch_all = [&] {
    for (const Trial& trial : trials) {
      dawdle(own);
      trial.launch();
    }
  };
  grouped ? weft::group(launch_all) : launch_all();

  std::int64_t all_wrong = 0;
  for (const Trial& trial : trials) {
    const std::int64_t wrong = trial.count_wrong();
    all_wrong += wrong;
    if (wrong == 0) continue;
    std::cerr << "seed " << seed_ << ", burst " << bursts_ << ", rank " << comm.rank() << " of "
              << comm.size() << ": " << wrong << " wrong in " << trial.description << '\n';
  }
  return all_wrong;
}

}  // namespace bench
