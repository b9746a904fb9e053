#include "src/segments.hpp"

#include <algorithm>

#include "src/agreement.hpp"
#include "src/log.hpp"
#include "src/pages.hpp"

namespace weft {

namespace {

/// GPU runtimes export whole pages of this size; a smaller piece would expose its neighbours.
constexpr std::size_t page_bytes = 2UL << 20;
/// Enough for a heap that grows in proportion.
constexpr Index numbers_kept_for_the_heap = 256;
constexpr std::size_t most_refusals = 64;

}  // namespace

Segments::Segments(Device& device, Mesh& mesh) : device_(device), mesh_(mesh) {
  together(mesh_.gatherer(), mesh_.size(), [&] {
    table_ = device_.allocate(table_rows * mesh_.neighbours().size() * sizeof(std::byte*));
  });
}

Index Segments::add(std::size_t bytes) {
  if (!through_host_) return add_open(bytes);
  // With no bytes on offer, no peer maps it.
  return add_from([&] { return SharedMemory{device_.allocate(bytes), 0, {}, {}}; });
}

Index Segments::add_open(std::size_t bytes) {
  bytes = round_up(bytes, page_bytes);
  return add_from([&] {
    if (!through_host_) return device_.allocate_shared(bytes);
    SharedMemory shared = pages::allocate_shared(bytes);
    shared.memory = device_.pin(std::move(shared.memory), bytes);
    return shared;
  });
}

Index Segments::add_from(const Source& source) {
  const Index number = unused_number();
  if (number == max_segments) {
    fail(ErrorCode::out_of_memory, "the heap has reached ", max_segments, " segments");
  }
  // Memory that a peer cannot map at its address is held, so that the next lies at another.
  Copies refused;
  while (!insert(number, source, &refused)) {
    if (refused.size() == most_refusals) {
      fail(ErrorCode::system, "peers still map earlier memory at each of ", most_refusals,
           " addresses; destroy communicators on all their ranks");
    }
  }
  log(LogLevel::debug, "rank ", mesh_.rank(), ": heap segment ", number);
  return number;
}

std::optional<Index> Segments::adopt(const Source& source) {
  const Index number = unused_number();
  const bool room = !through_host_ && number < max_segments - numbers_kept_for_the_heap;
  return room && insert(number, source, nullptr) ? std::optional(number) : std::nullopt;
}

void Segments::unmap(Index number, int rank) { mappings_.at(number).at(rank).reset(); }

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
  std::byte* const start = mappings_.at(address.segment).at(rank).get();
  return start != nullptr ? start + address.offset : nullptr;
}

std::shared_ptr<void> Segments::owner(Index number) const {
  return mappings_.at(number).at(mesh_.rank());
}

std::byte* const* Segments::table() const {
  return reinterpret_cast<std::byte* const*>(table_.get());
}

Index Segments::unused_number() const {
  Index number = 0;
  while (mappings_.contains(number)) ++number;
  return number;
}

bool Segments::insert(Index number, const Source& source, Copies* refused) {
  const bool required = refused != nullptr;
  const int ranks = mesh_.size();
  const auto attempt = [&](const auto& step) {
    return on_every_rank(mesh_.gatherer(), ranks,
                         [&] { return required ? step() : or_staged(step); });
  };

  Copies copies(ranks);
  Descriptor file;
  std::optional<Loan> loan;
  const std::vector<Offer> offers = attempt([&] {
    std::optional<SharedMemory> own = source();
    if (!own) return Offer{};
    copies[mesh_.rank()] = std::move(own->memory);
    file = std::move(own->file);
    const Loan::Ticket ticket = loan.emplace(copies[mesh_.rank()]).ticket();
    return Offer{true, file.valid(), device_.info().index, own->bytes, own->handle, ticket};
  });
  if (!std::ranges::all_of(offers, &Offer::made)) return false;
  const std::span<const int> neighbours = mesh_.neighbours();
  const auto files = std::ranges::any_of(offers, &Offer::has_file)
                         ? mesh_.share(file)
                         : std::vector<Descriptor>(neighbours.size());
  const std::vector<bool> mapped = attempt([&] {
    for (std::size_t step = 1; step < neighbours.size(); ++step) {
      const std::size_t place = (mesh_.place() + step) % neighbours.size();
      const int peer = neighbours[place];
      copies[peer] = open(offers[peer], files[place]);
      if (!copies[peer] && offers[peer].bytes > 0) return false;
    }
    std::vector<std::byte*> row;
    for (const int rank : neighbours) row.push_back(copies[rank].get());
    publish(number, 0, row);
    return true;
  });
  if (!std::ranges::all_of(mapped, std::identity())) {
    if (required) refused->push_back(copies[mesh_.rank()]);
    return false;
  }
  mappings_[number] = std::move(copies);
  return true;
}

std::shared_ptr<std::byte> Segments::open(const Offer& offer, const Descriptor& file) {
  if (offer.bytes == 0) return nullptr;
  std::shared_ptr<std::byte> borrowed = Loan::borrow(offer.ticket);
  if (through_host_) {
    return borrowed ? borrowed : device_.pin(pages::map(file, offer.bytes), offer.bytes);
  }
  if (!borrowed) return device_.map(offer.handle, file, offer.bytes);
  if (offer.device != device_.info().index) device_.reach(offer.device);
  return borrowed;
}

void Segments::publish(Index number, int place, std::span<std::byte* const> copies) {
  const Index entry = number * std::ssize(mesh_.neighbours()) + place;
  device_.copy_now(static_cast<const void*>(copies.data()),
                   table_.get() + entry * sizeof(std::byte*), copies.size_bytes());
}

}  // namespace weft
