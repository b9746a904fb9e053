#pragma once

#include <string>
#include <vector>

namespace weftrun {

struct Host {
  int cores;        ///< That this process may run on.
  bool restricted;  ///< It may not run on all, as under taskset.
  bool root;
};

Host inspect_host();

/// The words that start `ranks` copies of `program` on this host.
std::vector<std::string> mpirun_command(const Host& host, int ranks,
                                        const std::vector<std::string>& program);

}  // namespace weftrun
