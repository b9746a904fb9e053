#include "launcher/keeper.hpp"

#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <iostream>

namespace weftrun {

namespace {

constexpr const char* line_start = "weftrun: rank ";
constexpr const char* before_status = ") exited with status ";

}  // namespace

sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

int supervise(Child& child, const sigset_t& signals) {
  int ended_by = 0;
  while (!child.poll()) {
    siginfo_t info{};
    const int number = sigwaitinfo(&signals, &info);
    if (number <= 0 || number == SIGCHLD) continue;
    if (number != SIGUSR1 && number != SIGUSR2) ended_by = number;
    // The terminal signals mpirun as well, and a second signal makes it skip its clean-up.
    if (info.si_code != SI_KERNEL) child.signal(number == SIGQUIT ? SIGTERM : number);
  }
  return ended_by;
}

int keep(const std::vector<std::string>& program) {
  const sigset_t signals = block_signals();
  Child rank(program, {});
  supervise(rank, signals);

  const char* number = std::getenv("OMPI_COMM_WORLD_RANK");  // NOLINT(concurrency-mt-unsafe)
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  const int status = rank.wait();
  const char* const signal = sigabbrev_np(rank.killed_by());
  std::cerr << line_start + std::string(number != nullptr ? number : "?") + " (pid " +
                   std::to_string(rank.id()) + " on " + host.data() +
                   (signal != nullptr ? ") was killed by SIG" + std::string(signal)
                                      : before_status + std::to_string(status)) +
                   '\n';
  return status;
}

std::optional<int> exit_status_in(const std::string& line) {
  const std::size_t found = line.find(before_status, line.find(line_start));
  if (found == std::string::npos) return std::nullopt;
  int status = 0;
  std::from_chars(&line[found + std::strlen(before_status)], line.data() + line.size(), status);
  return status;
}

}  // namespace weftrun
