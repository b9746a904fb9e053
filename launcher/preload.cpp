#include "launcher/preload.hpp"

#include <cstdlib>
#include <stdexcept>

namespace weftrun {

std::vector<std::string> preload_options(const std::filesystem::path& library) {
  namespace fs = std::filesystem;
  std::string list = (fs::canonical("/proc/self/exe").parent_path() / library).lexically_normal();
  // The loader would only warn, and the job would quietly run on another library.
  if (!fs::exists(list)) throw std::runtime_error(list + " is missing; build it");
  if (list.find_first_of(" :") != std::string::npos) {
    throw std::runtime_error("LD_PRELOAD cannot name a path with a space or a colon: " + list);
  }
  // The user's own come first, as sanitizers and profilers must.
  const char* earlier = std::getenv("LD_PRELOAD");  // NOLINT(concurrency-mt-unsafe)
  if (earlier != nullptr && *earlier != '\0') list = earlier + (':' + list);
  return {"-x", "LD_PRELOAD=" + list};
}

}  // namespace weftrun
