#pragma once

#include <array>
#include <exception>
#include <new>
#include <type_traits>
#include <vector>

#include "src/text.hpp"
#include "weft/connect.hpp"

namespace weft {

/// Runs `step` on every rank and returns all their results, which are plain data. If it throws
/// anywhere, every rank throws the first such rank's reason, so that none is left waiting.
template <class Step>
auto on_every_rank(const AllGather& all_gather, int ranks, const Step& step) {
  using Value = decltype(step());
  struct Outcome {
    Value value{};
    bool failed = false;
    ErrorCode code = ErrorCode::system;
    std::array<char, 400> reason{};
  };
  static_assert(std::is_trivially_copyable_v<Outcome>);

  Outcome mine;
  try {
    mine.value = step();
  } catch (const std::exception& exception) {
    mine.failed = true;
    if (const auto* error = dynamic_cast<const Error*>(&exception)) mine.code = error->code();
    if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr)
      mine.code = ErrorCode::out_of_memory;
    std::string_view(exception.what()).copy(mine.reason.data(), mine.reason.size() - 1);
  }
  std::vector<Outcome> outcomes(ranks);
  all_gather(&mine, outcomes.data(), sizeof(Outcome));

  std::vector<Value> values;
  for (const Outcome& outcome : outcomes) {
    if (outcome.failed) fail(outcome.code, "on rank ", values.size(), ": ", outcome.reason.data());
    values.push_back(outcome.value);
  }
  return values;
}

/// The same for a step without a result.
template <class Step>
void together(const AllGather& all_gather, int ranks, const Step& step) {
  on_every_rank(all_gather, ranks, [&] {
    step();
    return true;
  });
}

}  // namespace weft
