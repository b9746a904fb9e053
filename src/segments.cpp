#include "src/segments.hpp"

#include "src/agreement.hpp"
#include "src/log.hpp"

namespace weft {

namespace {

/// GPU runtimes export whole pages of this size; a smaller piece would expose its neighbours.
constexpr std::size_t page_bytes = 2UL << 20;

}  // namespace

Segments::Segments(Device& device, Mesh& mesh) : device_(device), mesh_(mesh) {
  together(mesh_.gatherer(), mesh_.size(),
           [&] { table_ = device_.allocate(max_segments * mesh_.size() * sizeof(std::byte*)); });
}

Index Segments::add(std::size_t bytes) {
  const int ranks = mesh_.size();
  Index number = 0;
  while (mappings_.contains(number)) ++number;
  if (number == max_segments) {
    fail(ErrorCode::out_of_memory, "the heap has reached ", max_segments, " segments");
  }
  bytes = round_up(bytes, page_bytes);

  SharedMemory own;
  const auto handles = on_every_rank(mesh_.gatherer(), ranks, [&] {
    own = device_.allocate_shared(bytes);
    return own.handle;
  });
  const auto files = own.file.valid() ? mesh_.share(own.file) : std::vector<Descriptor>(ranks);

  std::vector<std::shared_ptr<std::byte>> copies(ranks);
  copies[mesh_.rank()] = std::move(own.memory);
  together(mesh_.gatherer(), ranks, [&] {
    std::vector<std::byte*> row(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      if (!copies[rank]) copies[rank] = device_.map(handles[rank], files[rank], bytes);
      row[rank] = copies[rank].get();
    }
    const std::size_t row_bytes = ranks * sizeof(std::byte*);
    device_.upload(static_cast<const void*>(row.data()), table_.get() + number * row_bytes,
                   row_bytes);
  });
  mappings_[number] = std::move(copies);
  log(LogLevel::debug, "rank ", mesh_.rank(), ": heap segment ", number, " of ", bytes, " bytes");
  return number;
}

void Segments::remove(std::span<const Index> numbers) {
  if (numbers.empty()) return;
  // Exported memory may be freed only after all peers have unmapped it.
  std::vector<std::shared_ptr<void>> own;
  together(mesh_.gatherer(), mesh_.size(), [&] {
    for (const Index number : numbers) {
      own.push_back(owner(number));
      mappings_.erase(number);
    }
  });
}

std::byte* Segments::translate(device::HeapAddress address, int rank) const {
  return mappings_.at(address.segment).at(rank).get() + address.offset;
}

std::shared_ptr<void> Segments::owner(Index number) const {
  return mappings_.at(number).at(mesh_.rank());
}

std::byte* const* Segments::table() const {
  return reinterpret_cast<std::byte* const*>(table_.get());
}

}  // namespace weft
