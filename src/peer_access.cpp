#include "src/peer_access.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "src/agreement.hpp"
#include "src/log.hpp"

namespace weft {

namespace {

/// Some boards grant peer access, and then lose the data. Each rank copies a word of its own to all
/// its neighbours' segments, at `offset`, and looks for theirs. The segments end up zero again.
void try_a_transfer(Device& device, const Segments& segments, Mesh& mesh, Index offset) {
  using Word = std::uint64_t;
  const std::span<const int> neighbours = mesh.neighbours();
  const auto word_of = [](int rank) { return 0x9e3779b97f4a7c15 * (rank + 1); };
  const auto spot_on = [&](int rank, int place) {
    return segments.translate({0, offset + place * Index{sizeof(Word)}}, rank);
  };
  std::byte* const own = spot_on(mesh.rank(), mesh.place());
  together(mesh.gatherer(), mesh.size(), [&] {
    const Word word = word_of(mesh.rank());
    device.copy_now(&word, own, sizeof(word));
    for (const int peer : neighbours) {
      if (peer != mesh.rank()) device.copy_now(own, spot_on(peer, mesh.place()), sizeof(word));
    }
  });
  together(mesh.gatherer(), mesh.size(), [&] {
    std::vector<Word> words(neighbours.size());
    const std::size_t bytes = words.size() * sizeof(Word);
    device.copy_now(spot_on(mesh.rank(), 0), words.data(), bytes);
    if (!std::ranges::equal(words, neighbours, {}, {}, word_of)) {
      fail(ErrorCode::unsupported, "a test transfer from a peer did not arrive");
    }
    std::ranges::fill(words, 0);
    device.copy_now(words.data(), spot_on(mesh.rank(), 0), bytes);
  });
}

bool add_in_device_memory(Device& device, Segments& segments, Mesh& mesh, std::size_t bytes) {
  bool added = false;
  try {
    segments.add_open(bytes);
    added = true;
    try_a_transfer(device, segments, mesh, static_cast<Index>(bytes) - 4096);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::system && error.code() != ErrorCode::unsupported) throw;
    if (mesh.rank() == 0) log(LogLevel::info, "going through host memory: ", error.what());
  }
  if (added) segments.remove(std::array<Index, 1>{0});
  return false;
}

}  // namespace

void add_first_segment(Device& device, Segments& segments, Mesh& mesh, std::size_t bytes,
                       bool insists_on_host) {
  if (!insists_on_host && add_in_device_memory(device, segments, mesh, bytes)) return;
  segments.go_through_host();
  segments.add_open(bytes);
}

}  // namespace weft
