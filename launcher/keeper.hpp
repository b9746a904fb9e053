#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "launcher/child.hpp"

namespace weftrun {

/// Blocks the signals that `supervise` handles. Call it before any thread exists.
sigset_t block_signals();

/// Passes signals on to a child until it ends. Returns the last that was meant to end it; else 0.
int supervise(Child& child, const sigset_t& signals);

/// The first argument of a weftrun that is to `keep` the words after it.
inline constexpr const char* keeper_word = "--keep-rank";

/// Runs one rank of a job whose other ranks survive it, and says how it has ended. mpirun sees an
/// ordinary exit, with the status that a shell would give.
int keep(const std::vector<std::string>& program);

/// If this line is a keeper's, and its rank was not killed.
std::optional<int> exit_status_in(const std::string& line);

}  // namespace weftrun
