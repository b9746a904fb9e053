#pragma once

#include <mutex>

namespace weft {

/// Holds the lock on the process's one T. That is never destroyed, because a static communicator
/// may need it from its destructor.
template <class T>
class ProcessWide {
 public:
  T* operator->() const { return &instance().value; }
  T& operator*() const { return instance().value; }

 private:
  struct Instance {
    std::mutex mutex;
    T value{};
  };

  static Instance& instance() {
    static auto* const made = new Instance;
    return *made;
  }

  std::scoped_lock<std::mutex> lock_{instance().mutex};
};

}  // namespace weft
