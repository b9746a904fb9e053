#include "src/identity.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>

namespace weft {

std::uint64_t this_process() {
  static std::atomic<std::uint64_t> drawn = 0;
  [[maybe_unused]] static const int forgotten_in_a_child =
      pthread_atfork(nullptr, nullptr, [] { drawn = 0; });
  if (std::uint64_t none = 0; drawn == none) {
    drawn.compare_exchange_strong(none, random_bits<std::uint64_t>() | 1);
  }
  return drawn;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  check_system(gethostname(name.data(), HOST_NAME_MAX), "reading the host name");
  return name.data();
}

}  // namespace weft
