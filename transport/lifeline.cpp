#include "transport/lifeline.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

namespace weft {

namespace {

/// A fork holds its lock from one handler to another, which ProcessWide cannot.
struct Lifelines {
  std::mutex mutex;
  std::set<int> sockets;
};

Lifelines& lifelines() {
  static auto* const all = new Lifelines;
  return *all;
}

void say_goodbye(int socket) { send(socket, &Lifeline::goodbye, 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

void say_all_goodbyes(int status, void* /*unused*/) {
  const std::scoped_lock lock(lifelines().mutex);
  if (status != EXIT_SUCCESS) return;
  for (const int socket : lifelines().sockets) say_goodbye(socket);
}

/// The numbers stay taken, since the child's copies of their owners may yet close them.
void let_go_in_a_child() {
  const Descriptor nothing(eventfd(0, EFD_CLOEXEC));
  for (const int socket : std::exchange(lifelines().sockets, {})) {
    dup3(nothing.number(), socket, O_CLOEXEC);
  }
  lifelines().mutex.unlock();
}

}  // namespace

Lifeline::Lifeline(Descriptor socket) : socket_(std::move(socket)) {
  static std::once_flag once;
  std::call_once(once, [] {
    on_exit(say_all_goodbyes, nullptr);
    pthread_atfork([] { lifelines().mutex.lock(); }, [] { lifelines().mutex.unlock(); },
                   let_go_in_a_child);
  });
  const std::scoped_lock lock(lifelines().mutex);
  lifelines().sockets.insert(socket_.number());
}

Lifeline::~Lifeline() {
  const std::scoped_lock lock(lifelines().mutex);
  lifelines().sockets.erase(socket_.number());
  say_goodbye(socket_.number());
  socket_ = {};
}

}  // namespace weft
