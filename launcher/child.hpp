#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace weftrun {

/// A process that this one started, from a list of words that no shell sees.
/// It is sent SIGTERM if this process dies.
class Child {
 public:
  struct Setup {
    bool own_session = false;  ///< Out of reach of the terminal's signals.
    bool quiet = false;        ///< Without standard output or error.
    std::optional<std::string> input{};
    std::optional<int> errors{};  ///< A descriptor for its standard error.
  };

  /// Throws if the program cannot be started.
  Child(const std::vector<std::string>& command, const Setup& setup);

  void signal(int number) const;
  /// The exit status as a shell gives it, if the process has ended.
  std::optional<int> poll();
  int wait();
  [[nodiscard]] pid_t id() const { return id_; }
  /// The signal that has ended it; else 0.
  [[nodiscard]] int killed_by() const { return killed_by_; }

 private:
  std::optional<int> reap(int flags);

  pid_t id_;
  std::optional<int> status_;
  int killed_by_ = 0;
};

}  // namespace weftrun
