#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

/// A function of UCX. The library is loaded only when a job spans hosts, because loading it takes
/// over the process's signal handlers and hooks its allocator.
#define WEFT_UCX(name)                                                                  \
  ([] {                                                                                 \
    static const auto function = reinterpret_cast<decltype(&(name))>(ucx::find(#name)); \
    return function;                                                                    \
  }())

namespace weft::ucx {

void* find(const char* name);
std::string describe(ucs_status_t status);
void check(ucs_status_t status, const std::string& doing);

/// While this lives, what UCX logs on this thread goes to Weft's debug log. Weft reports a lost
/// peer itself.
class Hush {
 public:
  Hush();
  Hush(const Hush&) = delete;
  Hush& operator=(const Hush&) = delete;
  ~Hush();

 private:
  bool before_;
};

struct Worker {
  /// `cards` may be empty. Throws unless UCX supports the memory.
  Worker(const std::string& cards, ucs_memory_type_t memory);

  std::shared_ptr<ucp_context> context;
  std::shared_ptr<ucp_worker> worker;
  int events = -1;  ///< A descriptor that an armed worker makes readable.
};

/// Of an RDMA card, named as in "mlx5_0".
bool card_registers(const std::string& card, ucs_memory_type_t memory);

/// As in "tcp/eth0".
std::string lanes_of(ucp_ep_h endpoint);

}  // namespace weft::ucx
