#include "src/loan.hpp"

#include <map>
#include <utility>

#include "src/identity.hpp"
#include "src/process_wide.hpp"

namespace weft {

namespace {

struct Offers {
  std::uint64_t made = 0;
  std::map<std::uint64_t, std::shared_ptr<std::byte>> open;
};

}  // namespace

Loan::Loan(std::shared_ptr<std::byte> memory) : ticket_{this_process()} {
  const ProcessWide<Offers> offers;
  ticket_.number = ++offers->made;
  offers->open[ticket_.number] = std::move(memory);
}

Loan::~Loan() {
  // Freeing may wait for the device, so it happens after the lock has gone.
  const auto offer = ProcessWide<Offers>()->open.extract(ticket_.number);
}

std::shared_ptr<std::byte> Loan::borrow(Ticket ticket) {
  if (ticket.process != this_process()) return nullptr;
  const ProcessWide<Offers> offers;
  const auto offer = offers->open.find(ticket.number);
  if (offer == offers->open.end()) fail(ErrorCode::peer_lost, "a rank of this process has failed");
  return offer->second;
}

}  // namespace weft
