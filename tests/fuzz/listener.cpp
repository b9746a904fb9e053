// Feeds the unique-id listener's parser with bytes from four callers, cut up in any way. An input
// is a list of pieces: a byte that chooses the caller, two of length, and then so many bytes, of
// which those that the input lacks, or beyond the first 48, are filler.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "transport/incoming.hpp"
#include "transport/round.hpp"

namespace {

using Bytes = std::span<const std::byte>;

constexpr weft::Invitation::Secret password{0x6f70656e20736573, 0x616d652070776421};
constexpr std::size_t most_spelt_out = 48;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Does with requests what the usher does, and checks each all-gather against its own books.
class Listener {
 public:
  void feed(std::size_t caller, Bytes piece) {
    while (!piece.empty()) {
      const weft::Arrival arrival = callers_.at(caller).read_from([&](std::span<std::byte> room) {
        const std::size_t bytes = std::min(room.size(), piece.size());
        std::ranges::copy(piece.first(bytes), room.begin());
        piece = piece.subspan(bytes);
        return std::optional(bytes);
      });
      if (arrival == weft::Arrival::whole) take(callers_.at(caller).message());
    }
  }

 private:
  void take(const weft::Request& request) {
    if (!weft::is_genuine(request, password)) return;
    require(request.password == password);
    std::ignore = weft::deadline_after(std::chrono::milliseconds(request.timeout_ms));
    round_.take(request);
    parts_[request.rank].assign(request.data.begin(),
                                request.data.begin() + static_cast<std::ptrdiff_t>(request.bytes));
    require(round_.is_complete() == (std::ssize(parts_) == request.size));
    if (!round_.is_complete()) return require(!round_.absentees().empty());
    std::vector<std::byte> expected;
    for (int rank = 0; rank < request.size; ++rank) {
      expected.insert(expected.end(), parts_.at(rank).begin(), parts_.at(rank).end());
    }
    require(expected.size() == request.size * request.bytes && round_.finish() == expected);
    parts_.clear();
  }

  std::array<weft::Incoming<weft::Request>, 4> callers_;
  weft::Round round_;
  std::map<int, std::vector<std::byte>> parts_;
};

void try_as_an_id(Bytes input) try {
  weft::UniqueId id;
  std::ranges::copy(input.first(std::min(input.size(), id.bytes.size())), id.bytes.begin());
  require(weft::decode(id).addresses.size() <= weft::Invitation::most_addresses);
} catch (const weft::Error& error) {
  require(error.code() == weft::ErrorCode::invalid_argument);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  Bytes input = std::as_bytes(std::span(data, size));
  try_as_an_id(input);
  Listener listener;
  while (input.size() >= 3) {
    const auto number = [&](std::size_t i) { return std::to_integer<std::size_t>(input[i]); };
    const std::size_t caller = number(0) % 4;
    // Half of all pieces are one request long.
    const std::size_t length =
        number(0) >= 128 ? sizeof(weft::Request) : number(1) + number(2) % 32 * 256;
    std::vector piece(length, input[1]);
    input = input.subspan(3);
    const std::size_t spelt_out = std::min({length, most_spelt_out, input.size()});
    std::ranges::copy(input.first(spelt_out), piece.begin());
    input = input.subspan(spelt_out);
    listener.feed(caller, piece);
  }
  return 0;
} catch (const weft::Error&) {
  return 0;
}
