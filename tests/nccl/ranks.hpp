#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nccl/api.hpp"

// Ranks are threads of this process. They use GPU 0 if there is one, and else the CPU.

#define EXPECT_OK(call) EXPECT_EQ(call, Result::success) << ncclGetLastError(nullptr)

namespace test {

using namespace weft::nccl;
using namespace std::chrono_literals;

bool on_gpu();

/// Memory that the host and the device both address. It lives until the test ends.
void* scratch(std::size_t bytes);

/// Element i is `value(i)`.
template <class T, class Values>
std::span<T> array(std::size_t count, const Values& value) {
  const std::span elements(static_cast<T*>(scratch(count * sizeof(T))), count);
  for (std::size_t i = 0; i < count; ++i) elements[i] = static_cast<T>(value(i));
  return elements;
}

/// Below a million, and different for each rank, call and position.
int datum(int rank, int call, std::size_t index);
inline constexpr int poison = -7;
std::span<int> input(int rank, int call, std::size_t count);
std::span<int> poisoned(std::size_t count);

template <class T, class Values>
testing::AssertionResult holds(std::span<T> elements, const Values& expected) {
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (static_cast<double>(elements[i]) == static_cast<double>(expected(i))) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << elements.size() << " is "
           << static_cast<double>(elements[i]) << ", not " << static_cast<double>(expected(i));
  }
  return testing::AssertionSuccess();
}

/// Whether it is the sum of the inputs of ranks 0 to `size` - 1.
testing::AssertionResult holds_sum(std::span<int> elements, int size, int call);

/// Whether a call gave this result, and ncclGetLastError has the phrase.
testing::AssertionResult gives(Result actual, Result expected, std::string_view phrase);
testing::AssertionResult refused(Result actual, std::string_view phrase);

/// Waits until the communicator's state is no longer `state`, and returns the new one.
Result state_after(Result state, Comm* comm);

/// A communicator, which it destroys unless the test has, and a stream.
struct Rank {
  explicit Rank(Comm* handle);
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  ~Rank();

  [[nodiscard]] bool idle() const;
  void wait() const;
  /// Starts an all-reduce of this call's input, and returns its output.
  [[nodiscard]] std::span<int> start_sum(int call, std::size_t count = 1000) const;
  void expect_sum(int call) const;

  Comm* comm;
  int rank = -1;
  int size = -1;
  StreamHandle stream = nullptr;
};

using Ranks = std::vector<std::unique_ptr<Rank>>;

weft::UniqueId new_id();
Ranks adopt(const std::vector<Comm*>& comms);
Ranks init_all(int size);

/// Runs `body` on a thread for each rank.
void on_each(const Ranks& ranks, const std::function<void(Rank&)>& body);

}  // namespace test
