#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft {

/// Offers memory to the other ranks of this process, which cannot open its IPC handle. Whoever
/// borrows it shares its ownership, so ranks may be destroyed in any order.
class Loan {
 public:
  /// Plain data. An address would not do: the lender may time out and unwind at any moment.
  struct Ticket {
    std::uint64_t process = 0;
    std::uint64_t number = 0;
  };

  explicit Loan(std::shared_ptr<std::byte> memory);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  [[nodiscard]] Ticket ticket() const { return ticket_; }

  /// Null if the ticket is another process's. Throws if the offer has ended.
  static std::shared_ptr<std::byte> borrow(Ticket ticket);

 private:
  Ticket ticket_;
};

}  // namespace weft
