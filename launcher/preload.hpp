#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weftrun {

/// The options, to stand just before the program, with which mpirun loads a library into the ranks
/// and nothing else. Its path is relative to this program's folder.
std::vector<std::string> preload_options(const std::filesystem::path& library);

}  // namespace weftrun
