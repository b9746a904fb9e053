// The ways of making a communicator.

#include "weft/connect.hpp"

#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/group.hpp"
#include "nccl/handles.hpp"

namespace weft::nccl {

namespace {

/// Gives the caller its handle at once, so that another thread can abort the wait for the peers.
/// The job is the parent's, if there is one.
Task birth(Comm*& made, const Settings& settings, const std::shared_ptr<Comm>& parent,
           const std::function<Communicator()>& make) {
  const auto comm = create(settings);
  made = comm.get();
  const auto job = [comm, make] {
    comm->connect(make);
    close_all_at_exit();
  };
  const auto undo = [comm, &made] {
    retire(*comm, Comm::Work::abandoned);
    made = nullptr;
  };
  return {parent ? parent : comm, job, undo};
}

Task joining(Comm*& made, const UniqueId& id, int rank, int size, const Settings& settings) {
  return birth(made, settings, nullptr, [=] { return connect(id, rank, size, settings.options); });
}

Result init_rank(Comm** made, int size, const UniqueId& id, int rank, const Config* config) {
  output(made) = nullptr;
  return perform(joining(*made, id, rank, size, read_settings(config)));
}

Settings child_settings(const Comm& parent, const Config* config) {
  Settings settings = config != nullptr ? read_settings(config) : parent.settings;
  settings.options.device = parent.settings.options.device;
  return settings;
}

/// The ranks of a revoked parent meet in a new one first.
std::optional<Communicator> split(const Comm& parent, std::optional<int> colour, int key,
                                  const Options& options) {
  const auto communicator = parent.as_parent();
  return parent.is_revoked() ? communicator->without({}).split(colour, key, options)
                             : communicator->split(colour, key, options);
}

}  // namespace

Result ncclGetUniqueId(UniqueId* id) {
  return guarded(__func__, [&] {
    UniqueId& answer = output(id);
    answer = unique_id(environment_options());
  });
}

Result ncclCommInitRank(Comm** made, int size, UniqueId id, int rank) {
  return guarded(__func__, [&] { return init_rank(made, size, id, rank, nullptr); });
}

Result ncclCommInitRankConfig(Comm** made, int size, UniqueId id, int rank, const Config* config) {
  return guarded(__func__, [&] { return init_rank(made, size, id, rank, config); });
}

Result ncclCommInitRankScalable(Comm** made, int size, int rank, int id_count, const UniqueId* ids,
                                const Config* config) {
  return guarded(__func__, [&] {
    require(ids != nullptr && id_count > 0, "commIds is empty");
    return init_rank(made, size, ids[0], rank, config);
  });
}

Result ncclCommInitAll(Comm** made, int size, const int* devices) {
  return guarded(__func__, [&] {
    output(made);
    require(size > 0, "ndev must be positive");
    Settings settings = read_settings(nullptr);
    const UniqueId id = unique_id(settings.options);
    std::vector<Task> tasks;
    for (int rank = 0; rank < size; ++rank) {
      if (!on_cpu()) settings.options.device = devices != nullptr ? devices[rank] : rank;
      tasks.push_back(joining(made[rank], id, rank, size, settings));
    }
    return perform_all(std::move(tasks));
  });
}

Result ncclCommSplit(Comm* handle, int colour, int key, Comm** made, const Config* config) {
  return guarded(__func__, [&] {
    output(made) = nullptr;
    const auto parent = find(handle);
    if (colour == no_colour) {
      return perform({parent, [=] { std::ignore = split(*parent, {}, key, {}); }});
    }
    const Settings settings = child_settings(*parent, config);
    return perform(birth(*made, settings, parent, [=] {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a colour always gets one.
      return *split(*parent, colour, key, settings.options);
    }));
  });
}

Result ncclCommShrink(Comm* handle, const int* excluded, int count, Comm** made,
                      const Config* config, int flags) {
  return guarded(__func__, [&] {
    output(made) = nullptr;
    const auto parent = find(handle);
    require(excluded != nullptr && count > 0, "excludeRanksList is empty");
    require(flags == 0 || flags == shrink_after_abort, "shrinkFlags is unknown");
    const std::vector others(excluded, excluded + count);
    const Team world = parent->world();
    for (const int rank : others) {
      require(rank >= 0 && rank < world.size, "excludeRanksList holds a rank that does not exist");
      require(rank != world.rank,
              "excludeRanksList holds the caller, but only those who stay call");
    }
    const Settings settings = child_settings(*parent, config);
    if (flags == shrink_after_abort) parent->revoke();
    return perform(birth(*made, settings, parent,
                         [=] { return parent->as_parent()->without(others, settings.options); }));
  });
}

}  // namespace weft::nccl
