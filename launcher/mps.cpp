#include "launcher/mps.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <thread>

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread touches the environment.

namespace weftrun {

namespace {

using namespace std::chrono_literals;

constexpr const char* control = "nvidia-cuda-mps-control";

template <class Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

int tell_daemon(const char* command) {
  return Child({control}, {.own_session = true, .quiet = true, .input = command}).wait();
}

}  // namespace

MpsDaemon::MpsDaemon() {
  // Not under TMPDIR, which may be too long for a socket's name.
  std::string name = "/tmp/weft-mps-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "making a directory for MPS");
  }
  directory_ = name;
  try {
    start();
  } catch (...) {
    stop();
    throw;
  }
}

MpsDaemon::~MpsDaemon() { stop(); }

void MpsDaemon::start() {
  setenv("CUDA_MPS_PIPE_DIRECTORY", directory_.c_str(), 1);
  setenv("CUDA_MPS_LOG_DIRECTORY", directory_.c_str(), 1);
  Child& daemon = daemon_.emplace(std::vector<std::string>{control, "-f"},
                                  Child::Setup{.own_session = true, .quiet = true, .input = ""});
  const auto answers = [] { return tell_daemon("get_server_list\n") == 0; };
  if (!eventually([&] { return daemon.poll() || answers(); }) || daemon.poll()) {
    throw std::runtime_error("the MPS daemon did not start");
  }
  // The daemon has applied this list, and its clients number the GPUs that remain from 0.
  unsetenv("CUDA_VISIBLE_DEVICES");
}

void MpsDaemon::stop() noexcept {
  if (daemon_) {
    Child& daemon = *daemon_;
    try {
      tell_daemon("quit -t 5\n");
    } catch (const std::exception&) {
      daemon.signal(SIGTERM);
    }
    if (!eventually([&] { return daemon.poll().has_value(); })) daemon.signal(SIGKILL);
    daemon.wait();
  }
  unsetenv("CUDA_MPS_PIPE_DIRECTORY");
  unsetenv("CUDA_MPS_LOG_DIRECTORY");
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

}  // namespace weftrun

// NOLINTEND(concurrency-mt-unsafe)
