#include "launcher/tally.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <system_error>

#include "launcher/keeper.hpp"

namespace weftrun {

Tally::Tally() {
  if (pipe2(ends_.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "opening a pipe");
  }
  thread_ = std::thread([this] { relay(); });
}

Tally::~Tally() {
  finish();
  close(ends_[0]);
}

int Tally::status() {
  finish();
  return status_ < 0 ? EXIT_FAILURE : status_;
}

void Tally::finish() {
  if (!thread_.joinable()) return;
  close(ends_[1]);
  thread_.join();
}

void Tally::relay() {
  std::array<char, 4096> letters{};
  std::string line;
  for (ssize_t count = 0; (count = read(ends_[0], letters.data(), letters.size())) > 0;) {
    std::cerr.write(letters.data(), count);
    for (const char letter : std::string_view(letters.data(), count)) {
      line += letter;
      if (letter != '\n' && letter != '\r') continue;
      if (status_ <= 0) status_ = exit_status_in(line).value_or(status_);
      line.clear();
    }
  }
}

}  // namespace weftrun
