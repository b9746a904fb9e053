#pragma once

#include <filesystem>
#include <optional>

#include "launcher/child.hpp"

namespace weftrun {

/// A private daemon of NVIDIA's Multi-Process Service, under which the kernels of processes that
/// share a GPU run at the same time. Children that are started while this lives are its clients.
class MpsDaemon {
 public:
  /// Throws if the daemon does not start.
  MpsDaemon();
  MpsDaemon(const MpsDaemon&) = delete;
  MpsDaemon& operator=(const MpsDaemon&) = delete;
  ~MpsDaemon();

 private:
  void start();
  void stop() noexcept;

  std::filesystem::path directory_;
  std::optional<Child> daemon_;
};

}  // namespace weftrun
