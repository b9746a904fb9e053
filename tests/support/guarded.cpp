#include "tests/support/guarded.hpp"

#include <algorithm>

#include "tests/support/world.hpp"

namespace test {

namespace {

constexpr Index guard_bytes = 256;
constexpr int poison_byte = 0xf7;

}  // namespace

Guarded::Guarded(weft::Communicator& comm, Index bytes, Home home, Index shift,
                 std::optional<Index> bound)
    : comm_(comm),
      start_(guard_bytes * (home == Home::mixed ? 1 + comm.rank() : 1) + shift),
      image_(start_ + bytes + guard_bytes) {
  poison();
  const bool in_heap = (next_call() / 2 + comm.rank()) % 2 == 0 || home == Home::heap;
  if (home != Home::local) {
    Index largest = bound.value_or(bytes + shift);
    if (!bound) MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    buffer_ = comm.allocate<std::byte>(largest +
                                       guard_bytes * (home == Home::mixed ? 1 + comm.size() : 2));
  }
  if (home == Home::local || !in_heap) buffer_ = comm.allocate_local<std::byte>(image_.size());
  upload();
}

void Guarded::set_bytes(Index byte, std::span<const std::byte> bytes) {
  std::memcpy(&image_.at(start_ + byte), bytes.data(), bytes.size());
}

void Guarded::poison() { std::memset(image_.data(), poison_byte, image_.size()); }

void Guarded::upload() const {
  weft::copy(image_.data(), buffer_.data(), image_.size(), comm_);
  comm_.synchronize();
}

std::vector<std::byte> Guarded::download(weft::Stream stream) const {
  std::vector<std::byte> got(image_.size());
  comm_.synchronize(stream);
  weft::copy(buffer_.data(), got.data(), got.size(), comm_, stream);
  comm_.synchronize(stream);
  return got;
}

testing::AssertionResult Guarded::matches(weft::Stream stream) const {
  const std::vector<std::byte> got = download(stream);
  if (std::memcmp(got.data(), image_.data(), got.size()) == 0) return testing::AssertionSuccess();
  const auto [found, expected] = std::ranges::mismatch(got, image_);
  Index wrong = 0;
  for (std::size_t i = 0; i < got.size(); ++i) wrong += got[i] != image_[i] ? 1 : 0;
  return testing::AssertionFailure()
         << wrong << " wrong bytes, the first at " << found - got.begin() - start_ << ": "
         << static_cast<int>(*found) << " instead of " << static_cast<int>(*expected);
}

}  // namespace test
