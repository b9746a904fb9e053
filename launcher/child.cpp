#include "launcher/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <tuple>

namespace weftrun {

namespace {

int checked(int result, const char* doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), doing);
  return result;
}

/// Runs between fork and exec, and returns only if that fails.
void become(char* const* words, const Child::Setup& setup) {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (setup.own_session) setsid();
  if (setup.quiet) {
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
  }
  if (setup.errors) dup2(*setup.errors, STDERR_FILENO);
  if (setup.input) {
    const int file = memfd_create("input", MFD_CLOEXEC);
    if (pwrite(file, setup.input->data(), setup.input->size(), 0) < 0) return;
    dup2(file, STDIN_FILENO);
  }
  execvp(words[0], words);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const Setup& setup) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  // The pipe closes on a successful exec, and otherwise carries errno.
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "opening a pipe");
  id_ = checked(fork(), "starting a process");
  if (id_ == 0) {
    become(words.data(), setup);
    const int cause = errno;
    std::ignore = write(ends[1], &cause, sizeof(cause));
    _exit(127);
  }
  close(ends[1]);
  int cause = 0;
  const bool failed = read(ends[0], &cause, sizeof(cause)) > 0;
  close(ends[0]);
  if (failed) {
    wait();
    throw std::system_error(cause, std::generic_category(), "starting " + command[0]);
  }
}

void Child::signal(int number) const {
  if (!status_) kill(id_, number);
}

std::optional<int> Child::poll() { return reap(WNOHANG); }

int Child::wait() { return reap(0).value_or(1); }

std::optional<int> Child::reap(int flags) {
  int status = 0;
  if (!status_ && TEMP_FAILURE_RETRY(waitpid(id_, &status, flags)) == id_) {
    killed_by_ = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    status_ = killed_by_ != 0 ? 128 + killed_by_ : WEXITSTATUS(status);
  }
  return status_;
}

}  // namespace weftrun
