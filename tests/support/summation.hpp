#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <future>
#include <span>
#include <vector>

#include "tests/support/data.hpp"
#include "weft/weft.hpp"

namespace test {

/// An all-reduce from the first half of some device memory into the second. It needs no MPI and
/// stays on its stream, so it suits any communicator and any thread.
class Summation {
 public:
  Summation(weft::Communicator& comm, std::span<int> memory, int seed, weft::Stream stream = {})
      : comm_(comm), memory_(memory), count_(memory.size() / 2), seed_(seed), stream_(stream) {
    image_.assign(memory.size(), -1);
    for (std::size_t i = 0; i < count_; ++i) image_[i] = value(comm.rank(), i);
    weft::copy(image_.data(), memory.data(), memory.size(), comm, stream);
    comm.synchronize(stream);
  }

  Summation& enqueue() {
    weft::all_reduce(memory_.data(), memory_.data() + count_, count_, weft::Op::sum, comm_,
                     stream_);
    return *this;
  }

  [[nodiscard]] testing::AssertionResult is_exact() const {
    std::vector<int> got(memory_.size());
    comm_.synchronize(stream_);
    weft::copy(memory_.data(), got.data(), got.size(), comm_, stream_);
    comm_.synchronize(stream_);
    std::vector<int> expected = image_;
    for (std::size_t i = 0; i < count_; ++i) {
      expected[count_ + i] = 0;
      for (int rank = 0; rank < comm_.size(); ++rank) expected[count_ + i] += value(rank, i);
    }
    return testing::AssertionResult(got == expected)
           << "rank " << comm_.rank() << ", " << count_ << " elements, seed " << seed_;
  }

 private:
  [[nodiscard]] int value(int rank, std::size_t index) const {
    return small_integer(hash(seed_, rank, index), 1'000'000);
  }

  weft::Communicator& comm_;
  std::span<int> memory_;
  std::size_t count_;
  int seed_;
  weft::Stream stream_;
  std::vector<int> image_;
};

inline std::span<int> all_of(const weft::Buffer<int>& buffer) {
  return {buffer.data(), buffer.size()};
}

/// On heap memory and on ordinary memory, a small sum and a large one.
inline void expect_sums(weft::Communicator& comm, int seed, weft::Stream stream = {}) {
  for (const std::size_t count : {10, 300'002}) {
    for (const auto& buffer : {comm.allocate<int>(count), comm.allocate_local<int>(count)}) {
      EXPECT_TRUE(Summation(comm, all_of(buffer), ++seed, stream).enqueue().is_exact());
    }
  }
}

/// Runs `body(index)` on that many threads at once, and passes an exception on.
inline void on_threads(int threads, const std::function<void(int)>& body) {
  std::vector<std::future<void>> running;
  running.reserve(threads);
  for (int i = 0; i < threads; ++i) running.push_back(std::async(std::launch::async, body, i));
  for (auto& thread : running) thread.get();
}

}  // namespace test
