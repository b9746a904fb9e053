#pragma once

#include <array>
#include <thread>

namespace weftrun {

/// mpirun exits with 0 if it has let ranks survive, whatever became of them. So its standard error
/// passes through this, which reads the keepers' lines on the way.
class Tally {
 public:
  Tally();
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally();

  /// For mpirun to write to.
  [[nodiscard]] int input() const { return ends_[1]; }

  /// Once mpirun has ended: the first status other than 0 with which a rank has exited. Failing
  /// that, 0 if some rank has exited, and 1 if all were killed.
  int status();

 private:
  void relay();
  void finish();

  std::array<int, 2> ends_{};
  int status_ = -1;
  std::thread thread_;
};

}  // namespace weftrun
